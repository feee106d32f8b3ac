package apprun

import (
	"context"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/app"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/verifier"
)

// proofRounds bounds the runs that try some advice. Each adds the fixes for whatever the last one still showed.
const proofRounds = 3

// A diagnosed is a finding with its explanation.
type diagnosed struct {
	*explore.Finding
	app.Diagnosis
}

// advise explains each finding of a result by the calls, and tries the fsyncs that it advises.
func (j *job) advise(ctx context.Context, result *engine.Result) (err error) {
	var all []*diagnosed
	var groups [][]*diagnosed
	for i, f := range result.Findings {
		if f.State == nil || f.Code != verifier.CheckRejects && !app.Judges(f.Title()) {
			continue
		}
		d := &diagnosed{Finding: &result.Findings[i]}
		if d.Diagnosis, err = j.diagnose(ctx, f); err != nil {
			return err
		}
		d.Advice, all = &explore.Advice{Files: d.Files, Calls: d.Calls}, append(all, d)
		if len(d.Fixes) == 0 || len(d.Changes) > 0 {
			continue
		}
		// The failures of a check share their title, and one run with the advice for them all.
		same := slices.IndexFunc(groups, func(g []*diagnosed) bool {
			return g[0].SameTitle(f.Symptom) && g[0].Recording == f.Recording
		})
		if same < 0 {
			same, groups = len(groups), append(groups, nil)
		}
		groups[same] = append(groups[same], d)
	}
	for _, group := range groups {
		if err == nil && j.effort.Seek == "" && j.effort.Confirm > 0 {
			err = j.prove(ctx, group)
		}
	}
	for _, d := range all {
		for _, fix := range d.Fixes {
			change, call := j.runs[d.Recording].history.Describe(fix)
			d.Advice.Changes = append(d.Advice.Changes, change)
			if i, shown := slices.BinarySearch(d.Advice.Calls, call); !shown && call > 0 {
				d.Advice.Calls = slices.Insert(d.Advice.Calls, i, call)
			}
		}
		d.Advice.Changes = append(d.Advice.Changes, d.Changes...)
	}
	return err
}

// diagnose recovers the state of a finding once more, to read its files.
func (j *job) diagnose(ctx context.Context, f explore.Finding) (diagnosis app.Diagnosis, err error) {
	history := j.runs[f.Recording].history
	err = j.inspectOnce(ctx, f.State, func(ctx context.Context, g *driver.Guest) error {
		disk, err := readDisk(ctx, g, history)
		if err == nil {
			diagnosis = history.Diagnose(disk, f.Moment.Done, f.Title())
		}
		return err
	})
	return diagnosis, err
}

// prove runs the program with the fixes of some findings of one run, until none shows or nothing is left to add.
func (j *job) prove(ctx context.Context, findings []*diagnosed) error {
	quick := *j
	quick.effort.Effort = explore.Effort{Lose: j.effort.Lose, Budget: j.effort.Budget, Workers: j.effort.Workers}
	for range proofRounds {
		again := &tracing{mode: j.runs[findings[0].Recording].mode}
		for _, f := range findings {
			again.fixes = app.MergeFixes(again.fixes, f.Fixes)
		}
		result, err := quick.trace(ctx, again)
		if result == nil {
			result, err = quick.explore(ctx, again, nil)
		}
		if err != nil && !usage.Is(err) {
			return err
		}
		if err != nil || result.Recording == nil {
			for _, f := range findings {
				f.Advice.Proved, f.Advice.Proof = false, "not proved: the program fails in a new run with that injected"
			}
			return nil
		}
		added, err := j.compare(ctx, findings, result)
		if err != nil || !added {
			return err
		}
	}
	for _, f := range findings {
		if !f.Advice.Proved {
			f.Advice.Proof = fmt.Sprintf("not proved: it still shows after %d runs with more of that injected",
				proofRounds)
		}
	}
	return nil
}

// compare notes for each finding whether a run with the advice still shows it, and says whether that gives more advice.
func (j *job) compare(ctx context.Context, findings []*diagnosed, again *engine.Result) (added bool, err error) {
	for _, f := range findings {
		advice, i := f.Advice, explore.Index(again.Findings, f.Finding.Finding)
		if advice.Proved = i < 0 && again.Omitted == 0 && !again.Stopped(); advice.Proved {
			advice.Proof = fmt.Sprintf("proved: with that injected, none of %d recoveries has it", again.Recoveries)
			if f.Code == verifier.CheckRejects && len(f.Fixes) > 1 {
				advice.Proof += "; fewer of the fsyncs may be enough"
			}
			if again.Failed() {
				advice.Proof += "; another finding remains"
			}
			if len(findings) > 1 {
				advice.Proof += "; the advice for the check's other failures was injected too"
			}
			continue
		}
		if advice.Proof = "not proved: a new run with that injected still fails"; i < 0 {
			continue
		}
		more, err := j.diagnose(ctx, again.Findings[i])
		if err != nil {
			return false, err
		}
		known := len(f.Fixes)
		f.Fixes = app.MergeFixes(f.Fixes, more.Fixes)
		added = added || len(f.Fixes) > known
	}
	return added, nil
}
