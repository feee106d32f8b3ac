package history

import (
	"context"
	"errors"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Live records a workload and takes its history from that same run, which spares the rerun. Looking at the files
// writes nothing, but it fills the caches. As with record.Record, findings take the place of the rest.
func Live(ctx context.Context, guests *driver.Guests, t *target.Target,
	w *workload.Workload) (*record.Recording, *validfinder.Watched, []verifier.Finding, error) {
	var watched *validfinder.Watched
	recording, findings, err := record.Record(ctx, guests, t, func(ctx context.Context, r *record.Recorder) (err error) {
		watched, err = validfinder.Watch(ctx, adapt(watcher{r, w}, r.Guest, t), w.Ops, 0)
		return err
	})
	if err == nil && len(findings) == 0 {
		findings = verifier.JudgeRerun(watched.History, nil, w.Ops)
	}
	return recording, watched, findings, err
}

// A watcher is a recorder as validfinder sees it.
type watcher struct {
	*record.Recorder
	workload *workload.Workload
}

// Start has nothing to do: a recorder's disk is mounted.
func (watcher) Start(context.Context) error { return nil }

func (w watcher) Observe(ctx context.Context, index int, _ workload.Op) (validfinder.Result, error) {
	return w.Do(ctx, w.workload, index, true)
}

func (w watcher) Walk(ctx context.Context) (*tree.Tree, error) { return w.Guest.Walk(ctx) }

func (watcher) Remount(context.Context) error {
	return errors.New("a recording has only the remounts of its workload")
}

func (w watcher) Stop(ctx context.Context) error { return w.End(ctx) }
