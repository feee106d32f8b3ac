package driver

import (
	"context"
	"slices"

	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// Recovered is what came of RecoverRefusing.
type Recovered struct {
	*verifier.Outcome
	// Unrepeated has the kernel's failures that only the first try showed.
	Unrepeated []Repeated
	// Refused says that some of this comes from a try in which reads were refused, so its findings are only suspects.
	Refused bool
	// Misjudged says that a read was refused which the kernel needed. That try was discarded.
	Misjudged bool
}

// RecoverRefusing is Recover with a disk that refuses the read-ahead which the spec describes, where that would
// make the outcome depend on more blocks. Any try after the first refuses nothing.
// The profile must have a ReadAhead.
func (gs *Guests) RecoverRefusing(ctx context.Context, state statex.State, plan verifier.Plan) (Recovered, error) {
	var result Recovered
	var first *verifier.Outcome
	watch, tried := &refusals{unwanted: state.Changing}, false
	once := func(ctx context.Context, lend Lender, plan verifier.Plan) (_ *verifier.Outcome, err error) {
		if tried {
			return gs.RecoverOn(ctx, lend, state, plan)
		}
		tried = true
		first, err = gs.RecoverOn(ctx, watch.lender(lend), state, plan)
		if err != nil || !watch.misjudged {
			return first, err
		}
		*watch, result.Misjudged = refusals{}, true
		return gs.RecoverOn(ctx, lend, state, plan)
	}
	var err error
	result.Outcome, result.Unrepeated, err = gs.recoverBy(ctx, plan, once)
	result.Refused = watch.count > 0 && (result.Outcome == first || len(result.Unrepeated) > 0)
	return result, err
}

// refusals says which read-ahead the mounts of one recovery are refused, and notes what came of that.
type refusals struct {
	unwanted  func(block int64) bool
	count     int
	misjudged bool
}

func (r *refusals) lender(lend Lender) Lender {
	return func(ctx context.Context, work func(*Guest) error) error {
		return lend(ctx, func(g *Guest) error {
			g.refusals = r
			return work(g)
		})
	}
}

// refuseReadAhead makes the disk do so until stop is called, if the guest was lent for that.
func (g *Guest) refuseReadAhead() (stop func()) {
	if g.refusals == nil {
		return func() {}
	}
	spec := g.Profile.ReadAhead
	end := g.RefuseReadAhead(qemuhook.ReadAhead{Header: spec.Header, SizeAt: spec.SizeAt, Window: spec.Window,
		Unwanted: g.refusals.unwanted})
	return func() { g.refusals.count += end() }
}

// noteNeededReads looks in the kernel's log for a refused read that was no read-ahead.
func (g *Guest) noteNeededReads(log []string) {
	if g.refusals != nil && slices.ContainsFunc(log, g.Profile.ReadAhead.Needed.MatchString) {
		g.refusals.misjudged = true
	}
}
