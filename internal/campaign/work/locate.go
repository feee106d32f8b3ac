package work

import (
	"context"
	"maps"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/source/pattern"
	"github.com/powercut/powercut/workload"
)

// A start is a form of the job's input, and a way to search it.
type start struct {
	Input
	Way
}

// starts lists them with the simplest input and the cheapest way first.
func (t *triage) starts() (all []start) {
	if t.screens() {
		for _, in := range t.cutInputs() {
			for _, way := range t.job.Site.ways() {
				all = append(all, start{in, way})
			}
		}
	}
	return slices.Compact(append(all, start{Input: t.flatten(t.job.Input)}, start{Input: t.job.Input}))
}

// screens says whether the screen may be used, and knows where to look.
func (t *triage) screens() bool { return t.job.Task == Triage && !t.Misled && t.job.Site != Site{} }

// ways returns that of a site, after the cheapest of all.
func (s Site) ways() []Way {
	promised := s.Hint
	promised.Cut = screen.Promised
	return slices.Compact([]Way{{promised}, {s.Hint}})
}

// cutInputs returns forms of the job's input that end at the cut. The last is the one that has shown the symptom.
func (t *triage) cutInputs() (inputs []Input) {
	in := t.job.Site.cut(t.job.Input)
	w, err := t.parse(in.Text)
	if err != nil {
		return nil
	}
	all := slices.Concat(t.opsOf(in.Base), w.Ops)
	forms := [][]workload.Op{pattern.Follow(all, t.job.Site.Path).Related(false), all}
	if in.Base != "" && t.canRun(w.Ops, pattern.Unknown(all)) {
		forms = slices.Insert(forms, 0, w.Ops)
	}
	for _, ops := range forms {
		inputs = append(inputs, Input{Variant: in.Variant, Text: textOf(ops)})
	}
	return slices.Compact(append(inputs, in))
}

// locate records each start in turn until one shows the symptom, and makes that the smallest input.
// What a few rounds have not shown is a race. Only the input as it has shown that is recorded further.
func (t *triage) locate(ctx context.Context) (found bool, err error) {
	starts := t.starts()
	for round := 1; round <= t.recordings(); round++ {
		if round == fewRecordings && t.screens() {
			starts = []start{{t.job.Site.cut(t.job.Input), Way{t.job.Site.Hint}}}
		}
		for _, s := range starts {
			if found, err = t.shows(ctx, s.Input, s.Way, round); err != nil {
				return false, err
			}
			if found {
				return true, t.begin(ctx, s)
			}
		}
	}
	return false, nil
}

// begin takes a start that has shown the symptom, or a better form of it, as the smallest input.
func (t *triage) begin(ctx context.Context, s start) error {
	s, err := t.leaveBase(ctx, s)
	if err == nil && s.deep() && t.job.Task == Triage && !t.Misled {
		s, err = t.cheapen(ctx, s)
	}
	if err == nil {
		t.Smallest, t.Way, t.Rate = s.Input, s.Way, t.Tried[trialOf(s.Input, s.Way)]
	}
	return err
}

// cheapen returns a start for the screen, if that sees what the deep check has just found.
func (t *triage) cheapen(ctx context.Context, s start) (start, error) {
	f, ok := t.findingOf(s)
	if !ok {
		return s, nil
	}
	site := siteOf(f, t.latest.result)
	in := site.cut(Input{Variant: s.Variant, Base: s.Base, Text: t.latest.result.Workload.String()})
	for _, way := range site.ways() {
		t.recorded = false // a pause here would lose the site
		if shown, err := t.shows(ctx, in, way, 1); err != nil || shown {
			return start{in, way}, err
		}
	}
	return s, nil
}

// findingOf returns the sought finding, if the latest recording is that of a start.
func (t *triage) findingOf(s start) (explore.Finding, bool) {
	if t.latest.Input != s.Input || t.latest.Way != s.Way {
		return explore.Finding{}, false
	}
	return t.latest.result.Findings[t.sought(t.latest.result)], true
}

// leaveBase returns the flattened form of a start, if the deep check finds the same damage in that.
// With the base's operations in view, the oracle may give it another title, which is then the one to seek.
func (t *triage) leaveBase(ctx context.Context, s start) (start, error) {
	f, ok := t.findingOf(s)
	if !ok || s.Base == "" {
		return s, nil
	}
	flat := start{Input: t.flatten(s.Input)}
	result, err := t.look(ctx, flat.Input, flat.Way)
	if err != nil {
		return s, err
	}
	if t.sought(result) < 0 {
		symptom, ok := sameDamage(f, result)
		if !ok {
			return s, nil
		}
		t.seek(symptom)
	}
	t.latest = recording{flat.Input, flat.Way, result}
	t.Tried[trialOf(flat.Input, flat.Way)] = Rate{Shown: 1, Recordings: 1}
	return flat, nil
}

// seek changes the symptom, so that the recordings so far say nothing.
func (t *triage) seek(symptom Symptom) {
	t.Sought, t.latest = symptom, recording{}
	clear(t.Tried)
}

// sameDamage looks in a result for a finding with the path and the level of f.
func sameDamage(f explore.Finding, in *engine.Result) (Symptom, bool) {
	for _, g := range in.Findings {
		if f.Path != "" && g.Path == f.Path && g.Level == f.Level {
			return symptomOf(g), true
		}
	}
	return Symptom{}, false
}

// locateOther is locate for the gravest finding that the job's input has, whatever its title.
func (t *triage) locateOther(ctx context.Context) (found bool, err error) {
	result, err := t.look(ctx, t.flatten(t.job.Input), Way{})
	if err != nil || len(result.Findings) == 0 {
		return false, err
	}
	t.seek(symptomOf(result.Findings[0]))
	return t.locate(ctx)
}

// flatten makes the operations of an input's base image the start of its workload.
func (x *execution) flatten(in Input) Input {
	return Input{Variant: in.Variant, Text: textOf(x.opsOf(in.Base)) + in.Text}
}

func textOf(ops []workload.Op) string { return (&workload.Workload{Ops: ops}).String() }

// Unmounted returns ops, then the closing of each handle that they leave open, then a remount.
func Unmounted(ops []workload.Op) *workload.Workload {
	open := map[workload.Handle]bool{}
	for _, op := range ops {
		switch op.Effect().Handle {
		case workload.OpensHandle:
			open[op.Handle] = true
		case workload.ClosesHandle:
			delete(open, op.Handle)
		}
	}
	w := &workload.Workload{Ops: workload.Sequential(ops)}
	for _, handle := range slices.Sorted(maps.Keys(open)) {
		w.Ops = append(w.Ops, workload.Op{Verb: workload.Close, Handle: handle, MayFail: true})
	}
	w.Ops = append(w.Ops, workload.Op{Verb: workload.Remount})
	return w
}
