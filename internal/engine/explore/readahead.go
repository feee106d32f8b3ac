package explore

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// Each unflushed block that a mount reads ahead would double the classes, so the disk refuses such reads where the spec
// describes them. This file keeps that from causing a finding.

// mostMisjudged is how often a needed read may be refused before the spec's description counts as wrong for this disk.
const mostMisjudged = 3

// errRefusalsMatter says that the classes so far cannot be trusted.
var errRefusalsMatter = errors.New("refusing the read-ahead has changed a recovery")

// An inspectedDisk is the bytes of a state, and the input of its inspection.
type inspectedDisk struct {
	key   [sha256.Size]byte
	input int
}

// recoverForClass recovers a state, and refuses its read-ahead if that is allowed and has worked so far.
func (x *explorer) recoverForClass(ctx context.Context, state statex.State,
	plan verifier.Plan) (got driver.Recovered, err error) {
	if !x.refusing || plan.Profile.ReadAhead == nil || x.subject.Target.NoPrune || x.distrusted.Load() {
		got.Outcome, got.Unrepeated, err = x.guests.Recover(ctx, state, plan)
		return got, err
	}
	got, err = x.guests.RecoverRefusing(ctx, state, plan)
	if got.Misjudged && x.misjudged.Add(1) == mostMisjudged {
		x.distrusted.Store(true)
		x.guests.Log().Debug("the kernel needs reads that the spec's [read_ahead] describes, so no more are refused")
	}
	return got, err
}

// withoutRefusals returns the own recovery of a state that r stands for, with nothing refused or taken from memory.
// If that differs from r, it ends the refusals and sets refusalsMatter.
func (x *explorer) withoutRefusals(ctx context.Context, r *Recovery, state statex.State) (*Recovery, error) {
	disk := inspectedDisk{state.Key(), r.input}
	plain := x.unrefused[disk]
	if plain == nil {
		outcome, unrepeated, err := x.guests.Recover(ctx, state, *r.refused)
		if err != nil {
			return nil, err
		}
		plain = newRecovery(driver.Recovered{Outcome: outcome, Unrepeated: unrepeated}, state, r.inspectedAt, r.input)
		x.unrefused[disk] = plain
	}
	given, givenErr := r.summary(state)
	actual, err := plain.summary(state)
	if err = errors.Join(givenErr, err); err == nil && !slices.Equal(given, actual) {
		x.guests.Log().Warnf("the state at log position %d that lacks %v recovers to %q, but to %q when its "+
			"read-ahead is refused, so no more is", state.Position(), state.Lost(), actual, given)
		x.refusalsMatter = true
		x.distrusted.Store(true)
	}
	return plain, err
}
