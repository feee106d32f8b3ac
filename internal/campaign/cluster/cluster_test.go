package cluster

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/usage"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want an error with %q", err, part)
	}
}

func quiet() logrus.FieldLogger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func newCache(t testing.TB) *cache.Cache {
	c, err := cache.OpenAt(t.TempDir())
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func file(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// A rig is a coordinator with an embedded server on loopback.
type rig struct {
	*Coordinator
	access Access
}

func newRig(t testing.TB, setup Setup, image string) rig {
	access := Access{Queue: "test"}
	q, url, err := Listen("0", t.TempDir(), access, quiet())
	check(t, err)
	t.Cleanup(q.Close)
	access.URL = url
	r := rig{&Coordinator{Queue: q, Cache: newCache(t), Version: "v1", Out: t.TempDir()}, access}
	check(t, r.Start(t.Context(), setup,
		Files{Kernel: file(t, "kernel"), Initramfs: file(t, "initramfs"), Image: image}))
	t.Cleanup(r.Close)
	return r
}

// simulated does jobs with no guest.
type simulated func(context.Context, work.Job) (work.Outcome, error)

func (s simulated) Do(ctx context.Context, job work.Job) (work.Outcome, error) { return s(ctx, job) }

func echo(_ context.Context, job work.Job) (work.Outcome, error) {
	return work.Outcome{Input: job.Input, Verdict: &report.Verdict{}}, nil
}

func (r rig) worker(t testing.TB, name string, do simulated) *Worker {
	q, err := Connect(r.access, quiet())
	check(t, err)
	t.Cleanup(q.Close)
	return &Worker{Queue: q, Cache: newCache(t), Name: name, Version: "v1", Jobs: 1,
		Open: func(context.Context, Setup, Files) (work.Executor, func(), error) { return do, func() {}, nil }}
}

// start runs a worker until leave is called, or the test ends.
func start(t testing.TB, w *Worker) (leave func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	leave = func() { cancel(); running.Wait() }
	t.Cleanup(leave)
	return leave
}

func (r rig) awaitHealth(t *testing.T, name string, want work.Health) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, w := range r.Workers() {
			if w.Name == name && w.Health == want {
				return
			}
		}
	}
	t.Fatalf("%s is not %s: %+v", name, want, r.Workers())
}

func TestFilesGoOutAndFindingsComeBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{FS: "ext4", Specs: map[string]string{"ext4/spec.toml": "text"}}, file(t, "image"))
	theirs := filepath.Join(t.TempDir(), "w-ext4-checker")
	w := r.worker(t, "a", nil)
	w.Open = func(_ context.Context, setup Setup, f Files) (work.Executor, func(), error) {
		got := setup.FS
		for _, path := range []string{f.Kernel, f.Initramfs, f.Image, filepath.Join(f.Specs, "ext4/spec.toml")} {
			text, _ := os.ReadFile(path)
			got += " " + string(text)
			if !strings.HasPrefix(path, w.Cache.Dir()) {
				t.Errorf("%s lies outside the cache", path)
			}
		}
		return simulated(func(_ context.Context, job work.Job) (work.Outcome, error) {
			o := work.Outcome{Input: job.Input, Text: "kept in " + theirs + "\n",
				Verdict: &report.Verdict{Findings: []report.Finding{{Kind: "checker", Dir: theirs}}}}
			return o, errors.Join(os.MkdirAll(theirs+"/sub", 0o777),
				os.WriteFile(theirs+"/sub/report.txt", []byte(got), 0o644))
		}), func() {}, nil
	}
	start(t, w)
	// The second is too large for a message.
	for i, text := range []string{"sync\n", strings.Repeat("sync\n", 400_000)} {
		o, err := r.Do(t.Context(), work.Job{Task: work.Run, Input: work.Input{Text: text}})
		check(t, err)
		dir := filepath.Join(r.Out, []string{"w-ext4-checker", "w-ext4-checker-2"}[i])
		got, err := os.ReadFile(filepath.Join(dir, "sub/report.txt"))
		if check(t, err); string(got) != "ext4 kernel initramfs image text" || o.Input.Text != text ||
			o.Verdict.Findings[0].Dir != dir || o.Text != "kept in "+dir+"\n" {
			t.Errorf("got %q, and %+v", got, o.Verdict)
		}
	}
	if w := r.Workers()[0]; w.Done != 2 || w.Rate <= 0 || w.Health != work.Working || r.Slots() != 2 {
		t.Errorf("got %+v", w)
	}
}

func TestAWorkerThatLeavesHandsBackItsJob(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{}, "")
	outcome := make(chan work.Outcome)
	go func() {
		o, _ := r.Do(t.Context(), work.Job{Task: work.Screen})
		outcome <- o
	}()
	for i := range deliveries + 1 {
		taken := make(chan struct{})
		leave := start(t, r.worker(t, fmt.Sprint(i), func(ctx context.Context, _ work.Job) (work.Outcome, error) {
			close(taken)
			<-ctx.Done()
			return work.Outcome{}, ctx.Err()
		}))
		<-taken
		leave()
	}
	r.awaitHealth(t, "0", work.Left)
	start(t, r.worker(t, "stays", echo))
	if o := <-outcome; o.Trouble != "" || o.Verdict == nil {
		t.Errorf("got %+v", o)
	}
}

func TestAJobThatKeepsKillingWorkersIsSetAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{}, "")
	outcome := make(chan work.Outcome)
	go func() {
		o, _ := r.Do(t.Context(),
			work.Job{Task: work.Screen, Name: "deadly.pcw", Input: work.Input{Text: "creat a\nsync\n"}})
		outcome <- o
	}()
	queue, err := r.Queue.js.Consumer(t.Context(), r.Queue.stream(jobs), consumer)
	check(t, err)
	for range deliveries {
		// This does to the job what a death does, without the wait.
		message, err := queue.Next(jetstream.FetchMaxWait(time.Minute))
		check(t, err)
		check(t, message.Nak())
	}
	start(t, r.worker(t, "next", echo))
	if o := <-outcome; o.Trouble != work.SetAside || !strings.Contains(o.Error, "deadly.pcw: creat a; sync") {
		t.Errorf("got %+v", o)
	}
}

func TestAWorkerFollowsTheNextCoordinator(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{FS: "first"}, "")
	w := r.worker(t, "a", nil)
	w.Open = func(_ context.Context, setup Setup, _ Files) (work.Executor, func(), error) {
		return simulated(func(context.Context, work.Job) (work.Outcome, error) {
			return work.Outcome{Text: setup.FS, Verdict: &report.Verdict{}}, nil
		}), func() {}, nil
	}
	start(t, w)
	next := &Coordinator{Queue: r.Queue, Cache: r.Cache, Version: "v1"}
	wantError(t, next.Start(t.Context(), Setup{}, Files{}), "another campaign is using the queue")
	for _, c := range []struct {
		*Coordinator
		want string
	}{{r.Coordinator, "first"}, {next, "second"}} {
		if c.Coordinator == next {
			r.stop() // as if it were killed
			check(t, next.Start(t.Context(), Setup{FS: "second"}, Files{}))
			defer next.Close()
		}
		if o, err := c.Do(t.Context(), work.Job{Task: work.Screen}); err != nil || o.Text != c.want {
			t.Fatalf("got %+v and %v, want %s", o, err, c.want)
		}
	}
}

func TestWorkersRefuse(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for several heartbeats")
	}
	t.Parallel()
	t.Run("another version", func(t *testing.T) {
		r := newRig(t, Setup{}, "")
		w := r.worker(t, "old", echo)
		w.Version = "v0"
		err := w.Run(t.Context())
		if wantError(t, err, "runs powercut v1, and this worker is v0"); !usage.Is(err) {
			t.Errorf("%v is not bad input", err)
		}
		r.awaitHealth(t, "old", work.Stranger)
	})
	t.Run("a path outside the cache", func(t *testing.T) {
		r := newRig(t, Setup{Specs: map[string]string{"../../../outside": "x"}}, "")
		wantError(t, r.worker(t, "a", echo).Run(t.Context()), "escapes")
	})
	t.Run("an image that can name other files", func(t *testing.T) {
		r := newRig(t, Setup{}, file(t, "QFI\xfb and so on"))
		wantError(t, r.worker(t, "a", echo).Run(t.Context()), "not raw")
	})
	t.Run("a file with another digest", func(t *testing.T) {
		r := newRig(t, Setup{}, "")
		sum, err := fileDigest(file(t, "kernel"))
		check(t, err)
		var other bytes.Buffer
		check(t, compress(&other, strings.NewReader("kernal")))
		store, err := r.Queue.objects(t.Context())
		check(t, err)
		_, err = store.PutBytes(t.Context(), sum.Encoded(), other.Bytes())
		check(t, err)
		wantError(t, r.worker(t, "a", echo).Run(t.Context()), "does not have that digest")
		r.awaitHealth(t, "a", work.Broken)
	})
}

func TestABadOptionEndsTheCampaignAndNotTheWorker(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{}, "")
	w := r.worker(t, "a", nil)
	w.Open = func(context.Context, Setup, Files) (work.Executor, func(), error) {
		return nil, nil, usage.Errorf("mkfs fails")
	}
	start(t, w)
	_, err := r.Do(t.Context(), work.Job{})
	wantError(t, err, "the worker a cannot start: mkfs fails")
}

func TestAnotherProgramsStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	q, _, err := Listen("0", t.TempDir(), Access{Queue: "build"}, quiet())
	check(t, err)
	defer q.Close()
	_, err = q.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "build-results"})
	check(t, err)
	wantError(t, (&Coordinator{Queue: q}).Start(t.Context(), Setup{}, Files{}),
		"build-results on this NATS server is not powercut's")
}

func TestAMalformedOutcomeIsAFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t, Setup{}, "")
	start(t, r.worker(t, "a", func(context.Context, work.Job) (work.Outcome, error) { return work.Outcome{}, nil }))
	if o, err := r.Do(t.Context(), work.Job{Task: work.Run}); err != nil || o.Trouble != work.Failed {
		t.Errorf("got %+v and %v", o, err)
	}
}

func TestUnpackTakesOnlyPlainFilesWithin(t *testing.T) {
	for _, header := range []tar.Header{{Name: "../out"}, {Name: "/out"},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}} {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		check(t, errors.Join(archive.WriteHeader(&header), archive.Close()))
		wantError(t, unpack(tar.NewReader(&data), t.TempDir()), "no plain file")
	}
}

func TestRosterTellsSilence(t *testing.T) {
	var r roster
	began := time.Unix(0, 0)
	r.noteBeat([]byte(`{"Name":"a","Jobs":2,"Health":"working"}`), began)
	for i := range 20 {
		r.count("a", began.Add(time.Duration(i+1)*time.Second/2))
	}
	if w := r.list(began.Add(10 * time.Second))[0]; w.Health != work.Working || w.Rate < 1.9 || w.Rate > 2.1 {
		t.Errorf("got %+v, want 2 a second", w)
	}
	if w := r.list(began.Add(2 * heartbeatTimeout))[0]; w.Health != work.Silent {
		t.Errorf("got %+v", w)
	}
}
