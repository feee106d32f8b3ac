package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		enginetest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

type watcher struct {
	mu      sync.Mutex
	started map[int]bool
	done    map[string]engine.Item // by the file's name
	err     error
}

func newWatcher(err error) *watcher {
	return &watcher{started: map[int]bool{}, done: map[string]engine.Item{}, err: err}
}

func (w *watcher) Progress(index int, _ statex.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started[index] = true
}

func (w *watcher) Done(_ context.Context, _ int, item engine.Item) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[filepath.Base(item.Name)] = item
	return w.err
}

func TestEachItemOfABatchGetsItsOwnVerdict(t *testing.T) {
	t.Parallel()
	items, err := engine.Load([]string{folder(t, map[string]string{
		"clean.pcw": "mkdir D\nsync\n", "bug.PCW": "creat a\nfsync a\n", "lacking.pcw": "mkfifo p\n",
		"wrong.pcw":   "unlink a\n",
		".hidden.pcw": "junk", "notes.txt": "junk",
	})}, nil)
	enginetest.Check(t, err)
	rig := enginetest.Open(t, enginetest.With(fake.ForgetsName), func(c *engine.Config) { c.Jobs = 2 })
	w := newWatcher(nil)
	enginetest.Check(t, engine.RunAll(t.Context(), rig.Setup, items, w))
	if len(w.done) != 4 || len(w.started) != 4 {
		t.Fatalf("started %v, done %v", w.started, w.done)
	}
	wantClean(t, w.done["clean.pcw"].Result)
	only(t, w.done["bug.PCW"].Result, verifier.FsyncedInodeGone)
	if lacking, wrong := w.done["lacking.pcw"], w.done["wrong.pcw"]; !lacking.Skipped() || wrong.Skipped() ||
		wrong.Err == nil {
		t.Errorf("got %v and %v, want a skip and a fault", lacking.Err, wrong.Err)
	}

	full := errors.New("the disk is full")
	w = newWatcher(full)
	if err := engine.RunAll(t.Context(), rig.Setup, items, w); !errors.Is(err, full) || len(w.done) > 2 {
		t.Errorf("got %v after %d items, want the batch to end", err, len(w.done))
	}
}

func TestLoadNamesEveryFault(t *testing.T) {
	t.Parallel()
	dir, empty := folder(t, map[string]string{"a.pcw": "sync\nfsnyc a\n", "b.pcw": "sync\n"}), t.TempDir()
	_, err := engine.Load([]string{dir, empty, filepath.Join(dir, "absent.pcw")}, nil)
	for _, part := range []string{"a.pcw:2", empty + " holds no .pcw file", "absent.pcw"} {
		if !usage.Is(err) || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "b.pcw") {
			t.Errorf("got %v, want bad input that names %q", err, part)
		}
	}
}
