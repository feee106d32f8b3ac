package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
)

// A result answers the job whose message has the same ID.
// A job's ID starts with the Run of the campaign's announcement.
type result struct {
	ID, Worker string
	// Returned says that the worker has left before it was done.
	Returned bool
	Outcome  work.Outcome
	Folders  []Digest // one for each that Outcome names
}

// Coordinator is the work.Executor that puts jobs on a queue.
type Coordinator struct {
	Queue   *Queue
	Cache   *cache.Cache
	Version string
	// Out and Incoming are as in work.Runner.
	Out, Incoming string

	run    string
	serial atomic.Int64
	served atomic.Bool // some job has come back
	roster roster
	// lost ends, with the reason, when the campaign cannot go on through this queue.
	lost  context.Context
	abort context.CancelCauseFunc
	stop  func()

	mu      sync.Mutex
	waiting map[string]chan result
}

// Start takes over the queue, sends a setup, and opens the queue to workers.
func (c *Coordinator) Start(ctx context.Context, setup Setup, files Files) error {
	q := c.Queue
	if _, err := q.conn.Request(q.subject(coordinator), nil, 2*heartbeat); err == nil {
		return usage.Errorf("another campaign is using the queue %q on this NATS server; choose another --queue",
			q.name)
	}
	err := q.checkOwner(ctx)
	if usage.Is(err) {
		return err
	} else if err == nil {
		_, err = q.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: q.name, Description: ownMark})
	}
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) ||
		errors.Is(err, nats.ErrNoResponders) {
		return usage.Errorf("the NATS server has no JetStream; start it with -js")
	}
	if err != nil {
		return fmt.Errorf("making NATS's object store: %w", err)
	}
	c.run, c.waiting = rand.Text(), map[string]chan result{}
	news := announcement{Program: ownMark, Version: c.Version, Run: c.run}
	news.Setup, err = q.sendSetup(ctx, setup, files)
	if err != nil {
		return err
	}
	description, err := json.Marshal(news)
	if err != nil {
		return err
	}
	answers, err := q.renew(ctx, results, ownMark)
	if err != nil {
		return fmt.Errorf("making NATS's stream of results: %w", err)
	}
	return c.open(ctx, answers, string(description))
}

// ownMark is in the description of all that powercut makes on a server.
const ownMark = "powercut"

func errNotOurs(stream string) error {
	return usage.Errorf("the stream %s on this NATS server is not powercut's; choose another --queue", stream)
}

// checkOwner fails if the server has a stream of the queue's name that powercut did not make, since Start empties them.
func (q *Queue) checkOwner(ctx context.Context) error {
	for _, name := range []string{q.stream(jobs), q.stream(results), "OBJ_" + q.name} {
		stream, err := q.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if !strings.Contains(stream.CachedInfo().Config.Description, ownMark) {
			return errNotOurs(name)
		}
	}
	return nil
}

// renew makes an empty work queue.
func (q *Queue) renew(ctx context.Context, kind, description string) (jetstream.Consumer, error) {
	if err := q.js.DeleteStream(ctx, q.stream(kind)); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	stream, err := q.js.CreateStream(ctx, jetstream.StreamConfig{Name: q.stream(kind), Description: description,
		Subjects: []string{q.subject(kind)}, Retention: jetstream.WorkQueuePolicy})
	if err != nil {
		return nil, err
	}
	return stream.CreateConsumer(ctx,
		jetstream.ConsumerConfig{Durable: consumer, AckWait: heartbeatTimeout, MaxAckPending: -1, MaxWaiting: 1 << 16})
}

// open subscribes to heartbeats before it announces the campaign.
// A worker of another version answers the announcement with one heartbeat and exits, and that must not be missed.
func (c *Coordinator) open(ctx context.Context, answers jetstream.Consumer, description string) error {
	q := c.Queue
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	beats, err := q.conn.Subscribe(q.subject(workers), func(m *nats.Msg) {
		b, changed := c.roster.noteBeat(m.Data, time.Now())
		if b.Blames == c.run && !c.served.Load() {
			cancel(usage.Errorf("the worker %s cannot start: %s", b.Name, b.Why))
		} else if changed && b.Why != "" {
			q.log.Warnf("the worker %s is %s: %s", b.Name, b.Health, b.Why)
		}
	})
	// This tells a second coordinator that the queue is taken.
	pings, pingErr := q.conn.Subscribe(q.subject(coordinator), func(m *nats.Msg) { _ = m.Respond(nil) })
	c.lost, c.abort, c.stop = ctx, cancel, func() {
		cancel(nil)
		running.Wait()
		_, _ = beats.Unsubscribe(), pings.Unsubscribe() // they fail only without a connection
	}
	if err := errors.Join(err, pingErr); err != nil {
		c.stop()
		return err
	}
	if _, err := q.renew(ctx, jobs, description); err != nil {
		c.stop()
		return fmt.Errorf("making NATS's stream of jobs: %w", err)
	}
	running.Go(func() { c.receive(ctx, answers) })
	running.Go(func() {
		cancel(cmp.Or(q.awaitChange(ctx, c.run),
			errors.New("the NATS server has lost the campaign's queue; the same command resumes the campaign")))
	})
	return nil
}

// Abort makes every call of Do fail with err.
func (c *Coordinator) Abort(err error) { c.abort(err) }

// Close ends the campaign for its workers, who then wait for the next.
func (c *Coordinator) Close() {
	c.stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*heartbeat)
	defer cancel()
	if news, err := c.Queue.announced(ctx); err == nil && news.Run == c.run {
		_ = c.Queue.js.DeleteStream(ctx, c.Queue.stream(jobs)) // or else the next coordinator does it
	}
	// Workers also poll for the end, but an embedded server stops before their next poll.
	_ = c.Queue.conn.Publish(c.Queue.subject(ended), []byte(c.run))
}

// receive hands each result to the call that waits for it. A second result for the same job is dropped.
func (c *Coordinator) receive(ctx context.Context, answers jetstream.Consumer) {
	const batch = 256
	for ctx.Err() == nil {
		messages, err := answers.Fetch(batch, jetstream.FetchMaxWait(heartbeat))
		if err != nil {
			sleep(ctx, retryAfter)
			continue
		}
		for message := range messages.Messages() {
			r, err := decode[result](ctx, c.Queue, message)
			c.Queue.acknowledge(ctx, message)
			if err != nil {
				r = result{ID: message.Headers().Get(jetstream.MsgIDHeader), Outcome: failure(err)}
			}
			if waiter := c.take(r.ID); waiter != nil {
				waiter <- r
			}
		}
		if messages.Error() != nil {
			sleep(ctx, retryAfter)
		}
	}
}

func failure(err error) work.Outcome { return work.Outcome{Trouble: work.Failed, Error: err.Error()} }

func (c *Coordinator) take(id string) chan result {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.waiting, id)
	return c.waiting[id]
}

// Do implements work.Executor.
func (c *Coordinator) Do(ctx context.Context, job work.Job) (work.Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.lost, func() { cancel(context.Cause(c.lost)) })()
	r := result{Returned: true}
	var err error
	for r.Returned {
		r, err = c.assign(ctx, job)
		if err != nil {
			return work.Outcome{}, err
		}
	}
	c.served.Store(true)
	c.roster.count(r.Worker, time.Now())
	out := c.Incoming
	if job.Task == work.Run {
		out = c.Out
	}
	if err := r.Outcome.Check(job); err != nil {
		return failure(fmt.Errorf("from the worker %.80s: %w", r.Worker, err)), nil
	}
	err = c.Queue.receiveFolders(ctx, c.Cache, &r, out)
	if ctx.Err() != nil || work.DiskFull(err) {
		return work.Outcome{}, errors.Join(context.Cause(ctx), err)
	}
	if err != nil {
		// The finding is still reported if its folder cannot be received.
		r.Outcome.Trouble = work.Failed
		r.Outcome.Error = fmt.Sprintf("a folder from the worker %.80s: %v", r.Worker, err)
		for _, dir := range folders(&r.Outcome) {
			*dir = ""
		}
	}
	return r.Outcome, nil
}

func (c *Coordinator) assign(ctx context.Context, job work.Job) (result, error) {
	id, waiter := fmt.Sprint(c.run, "-", c.serial.Add(1)), make(chan result, 1)
	c.mu.Lock()
	c.waiting[id] = waiter
	c.mu.Unlock()
	defer c.take(id)
	for published := uint64(math.MaxUint64); ; {
		// A restarted server may have lost the job, so publish it again.
		// If it still has it, it drops the copy by its ID.
		if reconnects := c.Queue.conn.Stats().Reconnects; reconnects != published {
			published = reconnects
			if err := publish(ctx, c.Queue, jobs, id, job); err != nil {
				return result{}, err
			}
		}
		select {
		case r := <-waiter:
			return r, nil
		case <-ctx.Done():
			return result{}, context.Cause(ctx)
		case <-time.After(heartbeatTimeout):
		}
	}
}

// Slots is how many jobs keep the workers busy: one for each of their guests, and one that waits for it.
func (c *Coordinator) Slots() int {
	slots := 0
	for _, w := range c.Workers() {
		if slices.Contains([]work.Health{work.Starting, work.Working}, w.Health) {
			slots += 2 * w.Jobs
		}
	}
	return max(slots, 1)
}

// Workers lists, by name, the workers that have sent a heartbeat.
func (c *Coordinator) Workers() []work.Worker { return c.roster.list(time.Now()) }
