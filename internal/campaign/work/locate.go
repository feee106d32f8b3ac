package work

import (
	"context"
	"maps"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/workload"
)

// A start is a form of the job's input, and a way to search it.
type start struct {
	Input
	Way
}

// starts lists them with the simplest input and the cheapest way first.
func (t *triage) starts() (all []start) {
	inputs := []Input{t.job.Input}
	if t.job.Base != "" {
		inputs = []Input{t.flatten(t.job.Input), t.job.Input}
	}
	if t.job.Task == Triage && !t.Misled {
		promised := Way{screen.Hint{Cut: screen.Promised, Full: t.job.Hint.Full}}
		ways := slices.Compact([]Way{promised, {t.job.Hint}})
		ways = slices.DeleteFunc(ways, Way.deep)
		alone := Input{Variant: t.job.Variant, Text: t.job.Text}
		for _, in := range slices.Compact(append([]Input{alone}, inputs...)) {
			for _, way := range ways {
				all = append(all, start{in, way})
			}
		}
	}
	for _, in := range inputs {
		all = append(all, start{Input: in})
	}
	return all
}

// locate records each start in turn until one shows the symptom, and makes that the smallest input.
func (t *triage) locate(ctx context.Context) (found bool, err error) {
	screened := t.job.Task == Triage && !t.Misled && t.job.Hint != screen.Hint{}
	for round := 1; round <= t.recordings(); round++ {
		for _, s := range t.starts() {
			// What the deep check has not shown by then is a race, for which the hint is as good and costs less.
			if round > fewRecordings && screened && s.Hint != t.job.Hint {
				continue
			}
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
	if err != nil {
		return err
	}
	if f, ok := t.findingOf(s); ok && s.deep() && t.job.Task == Triage && !t.Misled {
		cheap := Way{screen.HintOf(f, t.latest.result.Workload.Ops)}
		t.recorded = false // a pause here would lose the hint
		shown, err := t.shows(ctx, s.Input, cheap, 1)
		if err != nil {
			return err
		}
		if shown {
			s.Way = cheap
		}
	}
	t.Smallest, t.Way, t.Rate = s.Input, s.Way, t.Tried[trialOf(s.Input, s.Way)]
	return nil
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
	w := &workload.Workload{Ops: slices.Clone(ops)}
	for _, handle := range slices.Sorted(maps.Keys(open)) {
		w.Ops = append(w.Ops, workload.Op{Verb: workload.Close, Handle: handle, MayFail: true})
	}
	w.Ops = append(w.Ops, workload.Op{Verb: workload.Remount})
	return w
}
