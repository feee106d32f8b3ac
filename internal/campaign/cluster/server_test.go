package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func TestOnlyLoopbackDoesWithoutCredentials(t *testing.T) {
	for _, address := range []string{"4222", ":4222", "localhost:4222", "[::1]:4222"} {
		options, err := serverOptions(address, "", Access{})
		if check(t, err); !net.ParseIP(options.Host).IsLoopback() || options.Port != 4222 {
			t.Errorf("%s gives %s port %d", address, options.Host, options.Port)
		}
	}
	for _, address := range []string{"0.0.0.0:4222", "[::]:4222", "workstation:4222"} {
		_, err := serverOptions(address, "", Access{})
		wantError(t, err, "needs credentials")
		_, err = serverOptions(address, "", Access{TokenFile: file(t, "secret")})
		check(t, err)
	}
	_, err := serverOptions("nats://x", "", Access{})
	wantError(t, err, "HOST:PORT")
	_, err = serverOptions("0.0.0.0:4222", "", Access{TokenFile: file(t, "\n")})
	wantError(t, err, "one word")
}

// certificate returns the files of a self-signed one for loopback.
func certificate(t *testing.T) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	return file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		file(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

func TestTokenAndTLS(t *testing.T) {
	t.Parallel()
	cert, key := certificate(t)
	q, url, err := Listen("0", t.TempDir(),
		Access{Queue: "q", TokenFile: file(t, "\ufeffsecret\r\n"), Cert: cert, Key: key}, quiet())
	check(t, err)
	defer q.Close()
	_, _, err = Listen(strings.TrimPrefix(url, "tls://"), t.TempDir(), Access{Queue: "q"}, quiet())
	wantError(t, err, "address already in use")
	_, err = Connect(Access{URL: url, Queue: "q", TokenFile: file(t, "secret")}, quiet())
	wantError(t, err, "certificate")
	_, err = Connect(Access{URL: strings.Replace(url, "//", "//hunter2@", 1), Queue: "q", CA: cert}, quiet())
	if wantError(t, err, "Authorization Violation"); strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the message gives away the token: %v", err)
	}
	client, err := Connect(Access{URL: url, Queue: "q", CA: cert, TokenFile: file(t, "secret\n")}, quiet())
	check(t, err)
	client.Close()
}

func TestCredentialsFile(t *testing.T) {
	t.Parallel()
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		keys, err := create()
		check(t, err)
		public, err := keys.PublicKey()
		check(t, err)
		return keys, public
	}
	operator, operatorKey := pair(nkeys.CreateOperator)
	account, accountKey := pair(nkeys.CreateAccount)
	user, userKey := pair(nkeys.CreateUser)
	accountJWT, err := jwt.NewAccountClaims(accountKey).Encode(operator)
	check(t, err)
	userJWT, err := jwt.NewUserClaims(userKey).Encode(account)
	check(t, err)
	seed, err := user.Seed()
	check(t, err)
	creds, err := jwt.FormatUserConfig(userJWT, seed)
	check(t, err)
	resolver := &server.MemAccResolver{}
	check(t, resolver.Store(accountKey, accountJWT))
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true,
		TrustedKeys: []string{operatorKey}, AccountResolver: resolver})
	check(t, err)
	s.Start()
	defer s.Shutdown()

	_, err = Connect(Access{URL: s.ClientURL(), Queue: "q"}, quiet())
	wantError(t, err, "Authorization Violation")
	q, err := Connect(Access{URL: s.ClientURL(), Queue: "q", Creds: file(t, string(creds))}, quiet())
	check(t, err)
	defer q.Close()
	wantError(t, (&Coordinator{Queue: q}).Start(t.Context(), Setup{}, Files{}), "no JetStream")
}
