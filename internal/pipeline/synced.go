package pipeline

import (
	"context"
	"math/big"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
)

// syncs returns the times at which an operation returned that promises everything.
func (x *exploration) syncs() (times []int) {
	if x.history == nil { // of a real program
		return nil
	}
	for i, step := range x.history.Steps {
		if step.Promise.Scope == validfinder.Everything {
			times = append(times, i+1)
		}
	}
	return times
}

// exploreSynced judges only the disk as each sync leaves it. All other states stay undecided.
func (x *exploration) exploreSynced(ctx context.Context) (statex.Progress, error) {
	progress := statex.Progress{States: x.result.Space.Count(x.config.Lose), Decided: new(big.Int)}
	seen := map[[32]byte]*recovered{}
	for _, t := range x.syncs() {
		state := x.result.Space.InOrder(x.result.Recording.returned(t))
		r := seen[state.Key()]
		if r == nil {
			var err error
			if r, _, err = x.Recover(ctx, state); err != nil {
				return progress, err
			}
			seen[state.Key()] = r
			progress.Recoveries++
			progress.Decided.SetInt64(int64(progress.Recoveries))
		}
		if x.note(r, state); r.Hung {
			x.result.StoppedByHang = true
			break
		}
	}
	return progress, nil
}

// blameFlush makes one finding of all in a state that lacks a write which a sync should have
// flushed, on a file system that is known not to. Any damage can come of that one cause.
// No damage excuses a kernel that oopses or hangs, so those findings stay as they are.
func (x *exploration) blameFlush(findings []verifier.Finding, state statex.State) []verifier.Finding {
	source := x.config.Profile.UnflushedSync
	damage := slices.IndexFunc(findings, ofDamage)
	if source == "" || damage < 0 || len(state.Lost()) == 0 {
		return findings
	}
	for _, t := range x.syncs() {
		returned := x.result.Recording.returned(t)
		if returned <= state.Position() && slices.ContainsFunc(state.Lost(), func(l statex.Loss) bool { return l.Entry < returned }) {
			f := findings[damage]
			f.Words = append([]string{f.Title}, f.Words...)
			f.Level, f.Kind, f.Title, f.PromisedAt, f.Source = specs.Bug, verifier.LostData, verifier.UnflushedSync, t, source
			return append([]verifier.Finding{f}, slices.DeleteFunc(slices.Clone(findings), ofDamage)...)
		}
	}
	return findings
}

func ofDamage(f verifier.Finding) bool { return !f.KernelFailed() }
