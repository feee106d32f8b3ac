package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// This file has what the stages do differently for a workload in which the disk fails a request or fills up.

// checkFaults refuses a workload whose faults cannot be judged on a target.
func checkFaults(t *target.Target, w *workload.Workload) error {
	_, survives := t.Profile.Promises[specs.SurvivesWriteErrors]
	for _, op := range w.Ops {
		var why error
		switch {
		case t.Strict && workload.Faulty([]workload.Op{op}):
			why = fmt.Errorf("%w under --oracle strict", workload.ErrUnsupported)
		case op.Verb != workload.Fail:
		case !survives:
			why = fmt.Errorf("%w: with these options its spec lacks the rule %s", workload.ErrUnsupported,
				specs.SurvivesWriteErrors)
		case t.Profile.DiskCount() > 1: // a mirror that has missed a write is damage that a recovery rightly logs
			why = fmt.Errorf("%w on several disks", workload.ErrUnsupported)
		}
		if why != nil {
			return usage.Errorf("%s:%d: %s is %w", w.Name, op.Line, op.Verb, why)
		}
	}
	return nil
}

// runOnFullDisk is run with the history taken from the recording.
func runOnFullDisk(ctx context.Context, guests *driver.Guests, t *target.Target, effort Effort, result *Result) error {
	w := result.Workload
	recording, findings, err := history.Own(ctx, guests, t, w)
	if err != nil {
		return err
	}
	if len(findings) > 0 {
		return result.AddWithoutCrash(ctx, guests, t, effort, findings, history.OwnTrial(t, w))
	}
	judge := explore.NewWorkloadJudge(t, recording, recording.Amend(w.Ops, recording.History))
	subject := explore.Subject{Target: t, Recording: recording, Judge: judge}
	return result.explore(ctx, guests, subject, effort, judge.SyncPositions())
}

// differsBySpace says whether a recording cannot be judged by a rerun, which ended with err,
// because the disk was full in one of them. An aged disk can be so with no fill.
func differsBySpace(t *target.Target, w *workload.Workload, recording *record.Recording, found history.Found,
	err error) bool {
	switch {
	case t.Strict || w.Has(workload.Fail):
		return false
	case err != nil || found.History == nil:
		return usage.Is(err) && recording.RanOutOfSpace()
	}
	full := func(step validfinder.Step) bool { return record.LacksSpace(step.Errno) }
	return (recording.RanOutOfSpace() || slices.ContainsFunc(found.History.Steps, full)) &&
		found.CheckAgreement(w, recording) != nil
}

// watch is history.Live, unless the workload fails a request. A file system that has shut down
// cannot be looked at, so the history then comes from a rerun.
func watch(ctx context.Context, guests *driver.Guests, t *target.Target, w *workload.Workload,
	effort Effort) (*record.Recording, *validfinder.Watched, []verifier.Finding, error) {
	if err := checkFaults(t, w); err != nil {
		return nil, nil, nil, err
	}
	if !w.Has(workload.Fail) {
		recording, watched, findings, err := history.Live(ctx, guests, t, w)
		if err == nil && len(findings) == 0 {
			watched.History = recording.Amend(w.Ops, watched.History)
		}
		return recording, watched, findings, err
	}
	recording, findings, err := record.Record(ctx, guests, t, record.Workload(w))
	if err != nil || len(findings) > 0 {
		return nil, nil, findings, err
	}
	found, err := effort.Histories.Find(ctx, guests, t, w)
	if err != nil || len(found.Findings) > 0 {
		return nil, nil, found.Findings, err
	}
	watched := &validfinder.Watched{History: recording.Amend(w.Ops, found.History)}
	return recording, watched, nil, found.CheckAgreement(w, recording)
}

// historyOf returns the history that a result's recording is judged by: its own if it has one, or else a rerun's.
func historyOf(ctx context.Context, guests *driver.Guests, t *target.Target, effort Effort,
	r *Result) (history.Found, error) {
	if r.Recording.History != nil {
		return history.Found{History: r.Recording.History}, nil
	}
	return effort.Histories.Find(ctx, guests, t, r.Workload)
}
