package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
)

// Worker takes jobs from a queue, for one campaign after another.
type Worker struct {
	Queue   *Queue
	Cache   *cache.Cache
	Name    string
	Version string
	Jobs    int
	// Open makes the executor for a campaign, and the function that ends it. The files are in the cache, and verified.
	Open func(context.Context, Setup, Files) (work.Executor, func(), error)

	health   atomic.Pointer[beat]
	failures atomic.Int32 // in a row
}

const mostFailures = 5

var errEnded = errors.New("the campaign has ended")

// Run goes on until ctx ends, which is no error. The jobs under way then go back to the queue.
func (w *Worker) Run(ctx context.Context) (err error) {
	w.report(work.Starting, "")
	beating, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for sleep(beating, heartbeat) {
			w.beat()
		}
	}()
	for err == nil || errors.Is(err, errEnded) {
		w.report(work.Starting, "")
		var news announcement
		news, err = w.Queue.awaitCampaign(ctx)
		if err == nil {
			err = w.serve(ctx, news)
		}
	}
	stop()
	<-stopped
	switch {
	case ctx.Err() != nil:
		w.report(work.Left, "")
		return nil
	case w.health.Load().Health != work.Stranger:
		w.report(work.Broken, err.Error())
	}
	return err
}

func (w *Worker) report(health work.Health, why string) {
	w.health.Store(&beat{Name: w.Name, Jobs: w.Jobs, Health: health, Why: why})
	w.beat()
}

func (w *Worker) beat() {
	data, _ := json.Marshal(w.health.Load()) // strings and a number
	if w.Queue.conn.IsConnected() {
		_ = w.Queue.conn.Publish(w.Queue.subject(workers), data) // the next one may get through
	}
}

// announced returns the announcement, or the zero one if there is no campaign.
func (q *Queue) announced(ctx context.Context) (news announcement, err error) {
	err = q.persist(ctx, "looking for a campaign", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
		defer cancel()
		stream, err := q.js.Stream(ctx, q.stream(jobs))
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		if err == nil && json.Unmarshal([]byte(stream.CachedInfo().Config.Description), &news) != nil {
			return damaged{errNotOurs(q.stream(jobs))}
		}
		return err
	})
	return news, err
}

func (q *Queue) awaitCampaign(ctx context.Context) (announcement, error) {
	for said := false; ; said = true {
		if news, err := q.announced(ctx); err != nil || news != (announcement{}) {
			return news, err
		}
		if !said {
			q.log.Infof("waiting for a campaign on the queue %q", q.name)
		}
		sleep(ctx, retryAfter)
	}
}

// awaitChange returns once the queue no longer serves a run.
func (q *Queue) awaitChange(ctx context.Context, run string) error {
	for sleep(ctx, 2*heartbeat) {
		if news, err := q.announced(ctx); err != nil || news.Run != run {
			return err
		}
	}
	return context.Cause(ctx)
}

func (w *Worker) serve(ctx context.Context, news announcement) error {
	if news.Version != w.Version {
		err := usage.Errorf("the campaign runs powercut %.100s, and this worker is %s; run the same version on both",
			news.Version, w.Version)
		w.report(work.Stranger, err.Error())
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	notices, err := w.Queue.conn.Subscribe(w.Queue.subject(ended), func(m *nats.Msg) {
		if string(m.Data) == news.Run {
			end(errEnded)
		}
	})
	if err != nil {
		end(nil)
		return err
	}
	defer func() { _ = notices.Unsubscribe() }() // fails only without a connection
	var watching sync.WaitGroup
	watching.Go(func() { end(cmp.Or(w.Queue.awaitChange(ctx, news.Run), errEnded)) })
	err = w.work(ctx, news)
	// A mistake in the campaign's options is reported to it, and the worker waits for the next campaign.
	if usage.Is(err) {
		w.Queue.log.Warn(err)
		w.health.Store(&beat{Name: w.Name, Health: work.Broken, Why: err.Error(), Blames: news.Run})
		<-ctx.Done()
	}
	end(err)
	watching.Wait()
	return context.Cause(ctx)
}

func (w *Worker) work(ctx context.Context, news announcement) error {
	q := w.Queue
	setup, files, err := q.fetchSetup(ctx, w.Cache, news.Setup)
	if err != nil {
		return err
	}
	defer files.release(w.Cache)
	executor, closeExecutor, err := w.Open(ctx, setup, files)
	if err != nil {
		return err
	}
	defer closeExecutor()
	var queue jetstream.Consumer
	if err := q.persist(ctx, "joining the queue", func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
		defer cancel()
		queue, err = q.js.Consumer(ctx, q.stream(jobs), consumer)
		return err
	}); err != nil {
		return err
	}
	w.report(work.Working, "")
	running, ctx := errgroup.WithContext(ctx)
	for range w.Jobs {
		running.Go(func() error {
			for ctx.Err() == nil {
				batch, err := queue.Fetch(1, jetstream.FetchMaxWait(heartbeat))
				if err == nil {
					for message := range batch.Messages() {
						if err := w.handle(ctx, executor, news.Run, message); err != nil {
							return err
						}
					}
					err = batch.Error()
				}
				if err != nil {
					sleep(ctx, retryAfter)
				}
			}
			return context.Cause(ctx)
		})
	}
	return running.Wait()
}

// handle answers one job, and only then takes it off the queue.
func (w *Worker) handle(ctx context.Context, executor work.Executor, run string, message jetstream.Msg) error {
	q := w.Queue
	busy, done := context.WithCancel(ctx)
	defer done()
	go func() {
		for sleep(busy, heartbeatTimeout/4) {
			_ = message.InProgress() // if none gets through, another worker does the job too
		}
	}()
	r := result{ID: message.Headers().Get(jetstream.MsgIDHeader), Worker: w.Name}
	var err error
	if !strings.HasPrefix(r.ID, run) {
		err = errEnded // the job belongs to a later run of the coordinator
	} else if r.Outcome, err = w.do(ctx, executor, message); err == nil {
		err = q.sendFolders(ctx, w.Cache, &r)
	}
	if err == nil {
		err = publish(ctx, q, results, r.ID, r)
	}
	if err == nil {
		q.acknowledge(ctx, message)
		return nil
	}
	// A job that is handed back in a result does not use up one of its deliveries, as a redelivery would.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if publish(parting, q, results, r.ID, result{ID: r.ID, Worker: w.Name, Returned: true}) == nil {
		_ = message.Ack() // if that is lost, the job's second result is dropped
	}
	return err
}

func (w *Worker) do(ctx context.Context, executor work.Executor, message jetstream.Msg) (work.Outcome, error) {
	job, err := decode[work.Job](ctx, w.Queue, message)
	if err != nil {
		return failure(err), ctx.Err()
	}
	if meta, err := message.Metadata(); err == nil && meta.NumDelivered > deliveries {
		return work.Outcome{Trouble: work.SetAside, Error: fmt.Sprintf("%d workers were lost during %s: %s",
			deliveries, job.Name, strings.ReplaceAll(strings.TrimSpace(job.Text), "\n", "; "))}, nil
	}
	o, err := executor.Do(ctx, job)
	// Wait after failures. Otherwise a broken machine, which fails quickly, would take most of the jobs.
	if o.Trouble != work.Failed {
		w.failures.Store(0)
	} else if w.failures.Add(1) >= mostFailures {
		return o, fmt.Errorf("the tool failed on %d jobs in a row, the last time with: %s", mostFailures, o.Error)
	}
	return o, err
}
