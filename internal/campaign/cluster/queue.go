// Package cluster spreads a campaign's jobs over machines, through NATS JetStream.
//
// For a queue called Q the server holds:
//
//	stream Q-jobs      a work queue; its description announces the campaign
//	stream Q-results   a work queue back to the coordinator
//	object store Q     files by their SHA-256: the setup, kernel, initramfs and image, findings, large messages
//	subject Q.workers  the workers' heartbeats
//
// All that lasts is in the campaign's folder. A coordinator that starts empties the
// streams, and its campaign plans again whatever it has no outcome of.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/usage"
)

const (
	// heartbeat is how often a worker says that it is alive, and that its jobs are still under way.
	heartbeat = time.Second
	// heartbeatTimeout is how long after its last heartbeat a worker's jobs go to others.
	heartbeatTimeout = 15 * heartbeat
	// deliveries is how many workers may die under one job before it is set aside.
	deliveries = 3
	retryAfter = 500 * time.Millisecond
	consumer   = "powercut"
)

// Access says how to reach a queue.
type Access struct {
	URL   string // may hold a user and password, or a token
	Queue string
	// These name files, and may be empty. Cert and Key are the client's, or else the embedded server's.
	Creds, TokenFile, CA, Cert, Key string
}

// Queue is a connection, and the names of one queue.
type Queue struct {
	conn *nats.Conn
	js   jetstream.JetStream
	name string
	log  logrus.FieldLogger
	stop func() // ends the embedded server, if there is one
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Connect fails at once if the server cannot be reached. From then on it reconnects for ever.
func Connect(a Access, log logrus.FieldLogger) (*Queue, error) {
	var options []nats.Option
	if a.Creds != "" {
		options = append(options, nats.UserCredentials(a.Creds))
	}
	if a.CA != "" {
		options = append(options, nats.RootCAs(a.CA))
	}
	if a.Cert != "" || a.Key != "" {
		options = append(options, nats.ClientCert(a.Cert, a.Key))
	}
	return connect(a, log, options...)
}

func connect(a Access, log logrus.FieldLogger, options ...nats.Option) (*Queue, error) {
	if !queueName.MatchString(a.Queue) {
		return nil, usage.Errorf("--queue is %q, and must be 1 to 64 letters, digits, - and _", a.Queue)
	}
	token, err := a.token()
	if err != nil {
		return nil, err
	}
	options = append(options, nats.Name("powercut"), nats.Token(token), nats.MaxReconnects(-1),
		nats.ReconnectWait(retryAfter),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warnf("lost the NATS server (%v); waiting for it", err)
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS: ", err) }))
	conn, err := nats.Connect(a.URL, options...)
	if errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("no NATS server answers at %s", redact(a.URL))
	}
	if err != nil {
		return nil, usage.Errorf("cannot connect to the NATS server at %s: %s", redact(a.URL), redact(err.Error()))
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Queue{conn: conn, js: js, name: a.Queue, log: log, stop: func() {}}, nil
}

var userInfo = regexp.MustCompile(`\S*@`)

// redact takes passwords and tokens out of URLs.
func redact(text string) string { return userInfo.ReplaceAllString(text, "") }

// Close sends what is still buffered, if the server is there.
func (q *Queue) Close() {
	_ = q.conn.FlushTimeout(heartbeat) // the other side has a timeout for each message that is lost
	q.conn.Close()
	q.stop()
}

func (q *Queue) stream(kind string) string  { return q.name + "-" + kind }
func (q *Queue) subject(kind string) string { return q.name + "." + kind }

// The kinds of stream and subject.
const (
	jobs        = "jobs"
	results     = "results"
	workers     = "workers"
	coordinator = "coordinator"
	ended       = "ended"
)

// damaged marks an error in the content of a message or object. Trying again cannot help.
type damaged struct{ error }

func (d damaged) Unwrap() error { return d.error }

// persist retries until it succeeds, the error is marked damaged or ctx ends. So it outlasts a restart of the server.
func (q *Queue) persist(ctx context.Context, what string, try func(context.Context) error) error {
	const warnEvery = 20 // tries between warnings
	for n := 1; ; n++ {
		err := try(ctx)
		if err == nil || errors.As(err, new(damaged)) {
			return err
		}
		if q.conn.IsClosed() {
			return fmt.Errorf("%s: the NATS server has closed the connection: %w",
				what, errors.Join(err, q.conn.LastError()))
		}
		if n%warnEvery == 0 && q.conn.IsConnected() {
			q.log.Warnf("%s: %v; still trying", what, err)
		}
		if !sleep(ctx, retryAfter) {
			return context.Cause(ctx)
		}
	}
}

// sleep waits, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// An announcement is the description of the stream of jobs.
// The field Version must never be renamed, since other versions of powercut read it.
type announcement struct {
	Program, Version string
	// Run differs each time that a coordinator starts.
	Run   string
	Setup Digest
}

// A beat is a worker's heartbeat.
type beat struct {
	Name   string
	Jobs   int
	Health work.Health
	Why    string
	// Blames is the Run, if any, whose own options keep the worker from starting.
	Blames string
}

// Version names the build.
// A worker must have the coordinator's, since the agent in its guests is the coordinator's executable.
// For a build that is not from a clean commit, it is the executable's digest.
func Version() (string, error) {
	version := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	if strings.HasPrefix(version, "v") && !strings.HasSuffix(version, "+dirty") {
		return version, nil
	}
	sum, err := fileDigest("/proc/self/exe")
	return fmt.Sprintf("%s %.19s", version, sum), err
}
