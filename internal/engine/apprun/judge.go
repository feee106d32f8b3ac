package apprun

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/powercut/powercut/internal/engine/app"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// judge is the explore.Judge of a program. Its inspection gives all findings, each with the call from which on it
// holds.
type judge struct {
	recording *record.Recording
	// inspection is given what the program had printed before the power failed.
	inspection func(printed []byte) driver.Inspection
}

func (j *judge) Inspection(pos int) (driver.Inspection, int) {
	printed := j.recording.PrintedAt(pos)
	return j.inspection(printed), len(printed)
}

// States returns the class at the first moment at which the program has printed all that
// it can while the class is on the disk, and at each later one from which a finding holds.
func (j *judge) States(class *statex.Class, r *explore.Recovery) []statex.State {
	recording, state := j.recording, class.First()
	printed := len(recording.PrintedAt(class.Until()))
	for t := recording.MomentAt(state.Position()).Done + 1; len(recording.PrintedAt(state.Position())) < printed; t++ {
		state = class.At(recording.Returned(t))
	}
	states := []statex.State{state}
	from, until := recording.MomentAt(state.Position()).Done, recording.MomentAt(class.Until()).Done
	for _, f := range r.Findings {
		if from < f.PromisedAt && f.PromisedAt <= until {
			states = append(states, class.At(recording.Returned(f.PromisedAt)))
		}
	}
	return states
}

// Judge puts the greatest loss first.
func (j *judge) Judge(r *explore.Recovery, state statex.State) ([]verifier.Finding, error) {
	done := j.recording.MomentAt(state.Position()).Done
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f verifier.Finding) bool {
		return f.PromisedAt > done
	})
	slices.SortStableFunc(findings, func(a, b verifier.Finding) int { return cmp.Compare(b.Missing, a.Missing) })
	return findings, nil
}

// Differences has none to give. A finding's Advice lists the files that differ.
func (*judge) Differences(*explore.Recovery, statex.State, verifier.Finding) []tree.Difference {
	return nil
}

// judgeFiles is the inspection by the history of the files.
func (t *tracing) judgeFiles(ctx context.Context, g *driver.Guest) ([]verifier.Finding, error) {
	disk, err := readDisk(ctx, g, t.history)
	if err != nil {
		return nil, err
	}
	return t.history.Judge(disk), nil
}

func readDisk(ctx context.Context, g *driver.Guest, history *app.History) (trace.Disk, error) {
	reply, err := g.Require(ctx, protocol.ReadDisk{Lengths: history.Lengths()})
	return reply.Disk, err
}

// inspectOnce recovers a state for the sake of what look does there. Nothing is taken from memory.
func (j *job) inspectOnce(
	ctx context.Context, state io.ReaderAt, look func(context.Context, *driver.Guest) error,
) error {
	inspection := driver.Inspection(func(ctx context.Context, g *driver.Guest) ([]verifier.Finding, error) {
		return nil, look(ctx, g)
	})
	_, _, err := j.guests.Recover(ctx, state, inspection.Within(j.target.Plan, nil))
	return err
}
