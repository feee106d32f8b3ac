package history

import (
	"context"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Own records a workload that may fill the disk, and puts the history of that same run into the recording.
// No rerun can give it: the syncs of a rerun change how much space is free, and so which operations succeed.
//
// Unlike Live, it reads the whole tree as often as a rerun does, and compares the last tree with
// the one that the clean unmount has left. As with record.Record, findings take the place of the recording.
func Own(ctx context.Context, guests *driver.Guests, t *target.Target,
	w *workload.Workload) (*record.Recording, []verifier.Finding, error) {
	run := &ownRun{target: t, workload: w}
	recording, findings, err := record.Record(ctx, guests, t, run.script)
	if findings = run.judge(findings, err); err != nil || len(findings) > 0 {
		return nil, findings, err
	}
	recording.History = run.watched.History
	return recording, nil, nil
}

// OwnTrial is one more call of Own, for the sake of its findings.
func OwnTrial(t *target.Target, w *workload.Workload) driver.Trial {
	return func(ctx context.Context, lend driver.Lender) ([]verifier.Finding, error) {
		run := &ownRun{target: t, workload: w}
		findings, err := record.Trial(t, run.script)(ctx, lend)
		return run.judge(findings, err), err
	}
}

type ownRun struct {
	target   *target.Target
	workload *workload.Workload
	watched  *validfinder.Watched
	unstable *validfinder.Unstable
}

func (o *ownRun) script(ctx context.Context, r *record.Recorder) (err error) {
	guest := adapt(watcher{r, o.workload}, r.Guest, o.target)
	o.watched, err = validfinder.Watch(ctx, guest, o.workload.Ops, splits(o.target, o.workload))
	if err != nil {
		return err
	}
	// This mount follows the last mark, so it is no part of the recording.
	if err := r.Guest.MountForWork(ctx, protocol.Recorded, 0); err != nil {
		return err
	}
	after, err := guest.Walk(ctx)
	if err == nil {
		o.unstable = o.watched.AfterUnmount(after)
	}
	return err
}

// judge returns the findings of the recording or, if that has gone well, those of its history.
func (o *ownRun) judge(findings []verifier.Finding, err error) []verifier.Finding {
	if err != nil || len(findings) > 0 {
		return findings
	}
	return verifier.JudgeRerun(o.watched.History, o.unstable, o.workload.Ops)
}
