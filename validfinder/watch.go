package validfinder

import (
	"context"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// Watched is a history that was taken from a running file system, with no unmount.
// It may hold states that a sync and an unmount would not keep, so it can raise a suspicion but not prove one.
type Watched struct {
	*History
	last  *tree.Tree // without undefined data; nil if an unmount would discard some data
	files *files
}

// Watch runs ops once, and never remounts. It reads the whole tree after the last operation,
// and after up to walks of the modifying ones, evenly spread.
func Watch(ctx context.Context, guest Guest, ops []workload.Op, walks int) (*Watched, error) {
	f, err := newFinder(ctx, guest, ops)
	if err != nil {
		return nil, err
	}
	w := &Watched{History: &f.History, files: f.files}
	points := splitPoints(ops, walks)
	for i := range ops {
		step, live, err := f.observe(ctx, i, walks > 0 && points[i] || i == len(ops)-1)
		if err != nil {
			return nil, err
		}
		if w.last = nil; live != nil && len(step.Provisional) == 0 {
			step.Valid, w.last = live.Digest(), f.files.defined(live)
		}
	}
	return w, guest.Stop(ctx)
}

// AfterUnmount compares the last tree with the one that a clean unmount has left. It returns nil if they are equal.
func (w *Watched) AfterUnmount(after *tree.Tree) *Unstable {
	if w.last == nil {
		return nil
	}
	return unstable(len(w.Steps), w.last, w.files.defined(after))
}
