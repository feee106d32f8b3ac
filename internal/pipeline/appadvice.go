package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/verifier"
)

// ProgramFinding is what a Finding has for a real program.
type ProgramFinding struct {
	app.Diagnosis
	// Advice says what to change, and Proof what came of trying that.
	Advice []string
	Proof  string
	Proved bool

	run *tracing
}

// proofRounds bounds the runs that try some advice. Each adds the fixes for whatever the last one still showed.
const proofRounds = 3

// advise explains each finding of a result by the calls, and tries the fsyncs that it advises.
func (t *programTest) advise(ctx context.Context, result *Result) error {
	var groups [][]*Finding
	for i := range result.Findings {
		f := &result.Findings[i]
		if f.State == nil || f.Kind != verifier.CheckFailed && !app.Judges(f.Title) || f.Title == slowCheck {
			continue
		}
		if err := t.diagnose(ctx, f); err != nil {
			return err
		}
		if len(f.Program.Fixes) == 0 || len(f.Program.Changes) > 0 {
			continue
		}
		// The failures of a check share their title, and one run with the advice for them all.
		same := slices.IndexFunc(groups, func(g []*Finding) bool { return g[0].Title == f.Title && g[0].Program.run == f.Program.run })
		if same < 0 {
			same, groups = len(groups), append(groups, nil)
		}
		groups[same] = append(groups[same], f)
	}
	var err error
	for _, group := range groups {
		if err == nil && t.seek == "" && t.config.Confirm > 0 {
			err = t.prove(ctx, group)
		}
	}
	for _, f := range result.Findings {
		if p := f.Program; p != nil {
			for _, fix := range p.Fixes {
				p.Advice = append(p.Advice, p.run.history.Describe(fix))
			}
			p.Advice = append(p.Advice, p.Changes...)
		}
	}
	return err
}

// diagnose recovers the state of a finding once more, to read its files.
func (t *programTest) diagnose(ctx context.Context, f *Finding) error {
	history := f.Program.run.history
	read := inspection(func(ctx context.Context, g *guest, _ []byte) ([]verifier.Finding, error) {
		disk, err := g.readDisk(ctx, history)
		if err == nil {
			f.Program.Diagnosis = history.Diagnose(disk, f.Moment.Done, f.Title)
		}
		return nil, err
	})
	_, _, err := t.recover(ctx, f.State, read.within(t.plan, nil, nil))
	return err
}

// prove runs the program with the fixes of some findings of one run, until none of them shows or nothing is left to add.
func (t *programTest) prove(ctx context.Context, findings []*Finding) error {
	quick := *t
	quick.Session, quick.progress = t.With(Effort{Budget: t.config.Budget}), nil
	for range proofRounds {
		again := &tracing{mode: findings[0].Program.run.mode}
		for _, f := range findings {
			again.fixes = app.MergeFixes(again.fixes, f.Program.Fixes)
		}
		result, err := quick.trace(ctx, again)
		if result == nil {
			result, err = quick.explore(ctx, again)
		}
		if err != nil && !errors.As(err, new(InputError)) {
			return err
		}
		if err != nil || result.Recording == nil {
			for _, f := range findings {
				f.Program.Proved, f.Program.Proof = false, "not proved: the program fails in a new run with that injected"
			}
			return nil
		}
		added, err := quick.compare(ctx, findings, result)
		if err != nil || !added {
			return err
		}
	}
	for _, f := range findings {
		if !f.Program.Proved {
			f.Program.Proof = fmt.Sprintf("not proved: it still shows after %d runs with more and more of that injected", proofRounds)
		}
	}
	return nil
}

// compare notes for each finding whether a run with the advice still shows it, and says whether that gives more advice.
func (t *programTest) compare(ctx context.Context, findings []*Finding, again *Result) (added bool, err error) {
	for _, f := range findings {
		p := f.Program
		i := slices.IndexFunc(again.Findings, func(g Finding) bool { return titleOf(g.Finding) == titleOf(f.Finding) })
		if p.Proved = i < 0 && again.Omitted == 0 && !again.stopped(); p.Proved {
			p.Proof = fmt.Sprintf("proved: a new run with that injected shows it in none of %d recoveries", again.Recoveries)
			if len(findings) > 1 {
				p.Proof += "; the advice for the check's other failures was injected too"
			}
			continue
		}
		if p.Proof = "not proved: a new run with that injected still fails"; i < 0 {
			continue
		}
		if err := t.diagnose(ctx, &again.Findings[i]); err != nil {
			return false, err
		}
		known := len(p.Fixes)
		p.Fixes = app.MergeFixes(p.Fixes, again.Findings[i].Program.Fixes)
		added = added || len(p.Fixes) > known
	}
	return added, nil
}
