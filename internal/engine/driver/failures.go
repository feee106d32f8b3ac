package driver

import (
	"context"
	"slices"

	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// This file finds out whether a hang or an oops is the kernel's own.
// A stall of the host looks like a hang, and a bad saved guest can look like either.

// mostBoots is how many booted guests have to be free of a failure that restored ones keep showing,
// before restoring is blamed. With fewer, a race in the kernel would too often look the same.
const mostBoots = 3

// A checkedTrial is the result of a trial that may have been run several times.
type checkedTrial struct {
	// findings are those of the last run.
	findings []verifier.Finding
	// unrepeated are the hangs and oopses of the first run that no booted guest showed. Such a hang
	// is an advisory. An oops from a sound saved guest stays a bug, since no stall can cause it.
	unrepeated []Repeated
}

// checkFailures runs a trial on any guest. After a hang or an oops it runs it on booted and on restored guests in
// turn, until a booted one fails too, or a restored one does not. If neither happens, there is no finding.
func (gs *Guests) checkFailures(ctx context.Context, profile *specs.Profile, trial Trial) (checkedTrial, error) {
	p := gs.pool
	generation := p.Generation()
	findings, err := trial(ctx, gs.Lender(profile, pool.Reused))
	var suspects []Repeated
	for _, f := range findings {
		if _, confirmed := p.Confirmed.Load(f.Symptom); f.KernelFailed() && !confirmed {
			suspects = append(suspects, Repeated{Finding: f})
		}
	}
	if err != nil || len(suspects) == 0 {
		return checkedTrial{findings: findings}, err
	}
	p.Log.Warnf("%s; trying again in a freshly booted guest", suspects[0].Title())
	again := func(from pool.Origin) (failed bool) {
		findings, err = trial(ctx, gs.Lender(profile, from))
		for i := range suspects {
			suspects[i].Reruns++
			if verifier.Index(findings, suspects[i].Finding) >= 0 {
				suspects[i].Reproduced++
			}
		}
		return slices.ContainsFunc(findings, verifier.Finding.KernelFailed)
	}
	for boots := 1; ; boots++ {
		failed := again(pool.Booted)
		gs.confirm(findings)
		if err != nil && !usage.Is(err) || !p.Sound(generation) {
			return checkedTrial{findings: findings}, err
		}
		if failed || !p.Restores() {
			break
		}
		if boots == mostBoots {
			p.StopRestoring("only guests restored from it show \"" + suspects[0].Title() +
				"\", so that is no finding; every guest is booted from here on")
			return checkedTrial{findings: findings}, err
		}
		if !again(pool.Fresh) {
			break
		}
	}
	return checkedTrial{findings, unrepeated(suspects, findings)}, err
}

// confirm notes the reports of a booted guest. A hang's title says too little to stand for another hang.
func (gs *Guests) confirm(findings []verifier.Finding) {
	for _, f := range findings {
		if f.KernelFailed() && !f.Stalled() {
			gs.pool.Confirmed.Store(f.Symptom, true)
		}
	}
}

// unrepeated returns the suspects that the last run did not show. Any hang repeats any other.
func unrepeated(suspects []Repeated, last []verifier.Finding) (left []Repeated) {
	for _, f := range suspects {
		if verifier.Index(last, f.Finding) >= 0 || f.Stalled() && slices.ContainsFunc(last, verifier.Finding.Stalled) {
			continue
		}
		if f.Stalled() {
			f.Level = specs.Advisory
		}
		left = append(left, f)
	}
	return left
}

// WithoutCrash runs a trial that has no crash in it, and again if the kernel fails.
// A hang that does not repeat is no reason to end the job, and is kept in Stalls.
func (gs *Guests) WithoutCrash(ctx context.Context, profile *specs.Profile, trial Trial) ([]verifier.Finding, error) {
	checked, err := gs.checkFailures(ctx, profile, trial)
	findings := checked.findings
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, f := range checked.unrepeated {
		if f.Level == specs.Advisory {
			gs.stalls = append(gs.stalls, f)
		} else {
			findings = append(findings, f.Finding)
		}
	}
	if len(findings) > 0 && usage.Is(err) {
		err = nil // as in Blame, an oops comes before a failed operation
	}
	return findings, err
}
