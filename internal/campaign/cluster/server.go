package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/base/textfile"
	"github.com/powercut/powercut/internal/usage"
)

func (a Access) token() (string, error) {
	if a.TokenFile == "" {
		return "", nil
	}
	content, err := os.ReadFile(a.TokenFile)
	if err != nil {
		return "", usage.Errorf("--nats-token-file: %w", err)
	}
	text, err := textfile.Decode(content)
	words := strings.Fields(text)
	if err != nil || len(words) != 1 || strings.Contains(words[0], "\x00") {
		return "", usage.Errorf("%s must hold one word of UTF-8 text, the token", a.TokenFile)
	}
	return words[0], nil
}

// listenAddress reads PORT, :PORT or HOST:PORT. Without a host it is loopback.
func listenAddress(text string) (host string, port int, loopback bool, err error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, digits, err := net.SplitHostPort(text)
	number, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, false, usage.Errorf("--listen must be a port, or HOST:PORT, such as 4222 or 0.0.0.0:4222")
	}
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	address, _ := netip.ParseAddr(host) // a name is not taken for loopback
	return host, int(number), address.IsLoopback(), nil
}

// Listen starts a server in this process, which keeps its files in dir, and connects to it.
// It returns the URL for workers.
func Listen(address, dir string, a Access, log logrus.FieldLogger) (*Queue, string, error) {
	options, err := serverOptions(address, dir, a)
	if err != nil {
		return nil, "", err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, "", err
	}
	logger := &serverLog{log: log}
	s.SetLogger(logger, false, false)
	stop := func() {
		s.Shutdown()
		s.WaitForShutdown()
	}
	if s.Start(); logger.fatal != nil || !s.ReadyForConnections(time.Minute) {
		stop()
		return nil, "", errors.Join(fmt.Errorf("cannot start a NATS server on %s", address), logger.fatal)
	}
	q, err := connect(a, log, nats.InProcessServer(s))
	if err != nil {
		stop()
		return nil, "", err
	}
	q.stop = stop
	return q, s.ClientURL(), nil
}

func serverOptions(address, dir string, a Access) (*server.Options, error) {
	host, port, loopback, err := listenAddress(address)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	options := &server.Options{Host: host, Port: port, JetStream: true, StoreDir: dir, NoSigs: true}
	options.Authorization, err = a.token()
	if err != nil {
		return nil, err
	}
	switch {
	case a.Creds != "":
		return nil, usage.Errorf("the embedded server takes --nats-token-file, not --nats-creds; for accounts, " +
			"run a nats-server and pass --nats")
	case !loopback && options.Authorization == "":
		return nil, usage.Errorf("a server on %s needs credentials, since other machines can reach it: "+
			"give it and its workers --nats-token-file", address)
	case a.Cert+a.Key+a.CA == "":
		return options, nil
	}
	options.TLSVerify = a.CA != ""
	options.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: a.Cert, KeyFile: a.Key, CaFile: a.CA,
		Verify: options.TLSVerify})
	if err != nil || a.Cert == "" {
		return nil, usage.Errorf("TLS needs a good --nats-cert and --nats-key: %w", errors.Join(err, os.ErrInvalid))
	}
	return options, nil
}

// A serverLog keeps the error that stops a server from starting, which comes before Start returns.
type serverLog struct {
	log   logrus.FieldLogger
	fatal error
}

func (l *serverLog) Fatalf(format string, args ...any)  { l.fatal = fmt.Errorf(format, args...) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log.Warnf("NATS server: "+format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log.Debugf(format, args...) }
func (l *serverLog) Noticef(format string, args ...any) { l.log.Debugf(format, args...) }
func (*serverLog) Debugf(string, ...any)                {}
func (*serverLog) Tracef(string, ...any)                {}
