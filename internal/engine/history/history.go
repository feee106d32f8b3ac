// Package history is the engine's second stage. It finds the valid states of a workload, by running it
// again with a sync and a clean unmount after each operation, or by taking them from a cache.
package history

import (
	"context"
	"errors"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Source finds the history of a workload on a target. It is safe for concurrent use.
type Source interface {
	Find(ctx context.Context, guests *driver.Guests, t *target.Target, w *workload.Workload) (Found, error)
}

// Found is a history or, if the file system misbehaves with no crash at all, findings.
type Found struct {
	History  *validfinder.History
	Findings []verifier.Finding
	// Resumed counts the operations whose valid states Prefixes had.
	Resumed int
}

// Rerun is the Source that runs the whole workload each time.
type Rerun struct{}

// Find implements Source.
func (Rerun) Find(ctx context.Context, guests *driver.Guests, t *target.Target, w *workload.Workload) (Found, error) {
	return rerun(ctx, guests, t, w, nil)
}

// Trial is one more rerun, for the sake of its findings.
func Trial(t *target.Target, w *workload.Workload) driver.Trial {
	return func(ctx context.Context, lend driver.Lender) ([]verifier.Finding, error) {
		found, err := rerunOn(ctx, lend, t, w, nil)
		return found.Findings, err
	}
}

// rerun resumes from, and adds to, prefixes unless that is nil.
func rerun(ctx context.Context, guests *driver.Guests, t *target.Target, w *workload.Workload,
	prefixes *Prefixes) (Found, error) {
	var found Found
	findings, err := guests.WithoutCrash(ctx, t.Profile,
		func(ctx context.Context, lend driver.Lender) (_ []verifier.Finding, err error) {
			found, err = rerunOn(ctx, lend, t, w, prefixes)
			return found.Findings, err
		})
	found.Findings = findings
	return found, err
}

func rerunOn(ctx context.Context, lend driver.Lender, t *target.Target, w *workload.Workload,
	prefixes *Prefixes) (found Found, err error) {
	err = lend(ctx, func(g *driver.Guest) error {
		r := newRerunner(g, t, w, prefixes)
		found = Found{Resumed: r.from.done}
		history, unstable, err := validfinder.Find(ctx, adapt(r, g, t), w.Ops, splits(t, w))
		if errors.As(err, new(*validfinder.UnrepeatableError)) {
			err = usage.Errorf("%s: %w, so the workload has no valid states to compare with", w.Name, err)
		}
		found.History = history
		found.Findings, err = g.Blame(err)
		found.Findings = append(found.Findings, verifier.JudgeRerun(history, unstable, w.Ops)...)
		if unstable != nil && len(found.Findings) == 0 {
			return errors.New("two trees differ in their digests only")
		}
		if err == nil && len(found.Findings) == 0 {
			prefixes.add(r.reached)
		}
		return err
	})
	return found, err
}

// splits bounds the unmounts of one rerun. The strict oracle needs one after every modifying operation.
func splits(t *target.Target, w *workload.Workload) int {
	if t.Strict {
		return len(w.Ops)
	}
	return 32
}
