package work

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/powercut/powercut/internal/minimiser"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/workload"
)

const (
	// recordings is how often a workload is tried for its finding, since which writes it causes can depend on a race.
	recordings = 3
	// minimiseTime bounds the search, above all for a hang, where each try costs the timeout.
	minimiseTime = 4 * time.Minute
)

// A lead is an input and what came of it.
type lead struct {
	Input
	result *pipeline.Result
}

// triage leaves the outcome without a verdict if the title does not show again.
func (x *execution) triage(ctx context.Context) error {
	effort := x.session.Effort()
	confirm := effort.Confirm
	effort.Confirm = 0
	best, err := x.simplestDisk(ctx, effort)
	if best == nil || err != nil {
		return err
	}
	f := best.result.Findings[x.sought(best.result)]
	// To stop at the title would not do if it also comes at a milder level.
	if !slices.ContainsFunc(best.result.Findings, func(g pipeline.Finding) bool { return g.Title == f.Title && g.Level != f.Level }) {
		effort.Seek = f.Title
	}
	if f.State != nil && len(f.State.Lost()) == 0 {
		effort.Budget = 0
	}
	return x.on(ctx, best.Input, func(s *stage) error {
		trail := x.minimise(ctx, s, best.result.Workload, effort)
		effort.Confirm = confirm
		// The smallest may have shown it by luck.
		for _, w := range slices.Backward(trail[max(len(trail)-recordings, 0):]) {
			for range recordings {
				result, err := x.run(ctx, s, w, effort)
				if err != nil && !refused(err) {
					return err
				}
				if i := x.sought(result); i >= 0 {
					result.Findings = result.Findings[i : i+1]
					return x.conclude(ctx, s, best.Input, result)
				}
			}
		}
		return nil
	})
}

func (x *execution) sought(result *pipeline.Result) int {
	return slices.IndexFunc(result.Findings, func(f pipeline.Finding) bool { return Symptom{f.Level, f.Kind, f.Title}.Covers(x.job.Sought) })
}

// simplestDisk finds the title again, if it can without the base image and without the variant's options.
func (x *execution) simplestDisk(ctx context.Context, effort pipeline.Effort) (best *lead, err error) {
	var last *lead
	try := func(in Input) {
		if err != nil {
			return
		}
		if last, err = x.look(ctx, in, effort); x.sought(last.result) >= 0 {
			best = last
		}
	}
	for i := 0; i < recordings && best == nil; i++ {
		if try(x.flatten(x.job.Input)); best != nil || x.job.Base == "" {
			continue
		}
		flat := last
		if try(x.job.Input); best == nil {
			continue
		}
		// With the base's history in view, the oracle may give the same damage another title.
		if symptom, ok := sameDamage(best.result.Findings[x.sought(best.result)], flat.result); ok {
			best, x.job.Sought = flat, symptom
		}
	}
	if best != nil && best.Variant != (Variant{}) {
		try(Input{Base: best.Base, Text: best.Text})
	}
	return best, err
}

// sameDamage looks in a result for a finding with the path and the level of f.
func sameDamage(f pipeline.Finding, in *pipeline.Result) (Symptom, bool) {
	for _, g := range in.Findings {
		if f.Path != "" && g.Path == f.Path && g.Level == f.Level {
			return Symptom{g.Level, g.Kind, g.Title}, true
		}
	}
	return Symptom{}, false
}

// look runs an input. One that is refused has no findings.
func (x *execution) look(ctx context.Context, in Input, effort pipeline.Effort) (*lead, error) {
	result := &pipeline.Result{}
	w, err := x.parse(in.Text)
	if err == nil {
		err = x.on(ctx, in, func(s *stage) (err error) {
			result, err = x.run(ctx, s, w, effort)
			return err
		})
	}
	if refused(err) || errors.Is(err, pipeline.ErrBadBase) {
		return &lead{in, &pipeline.Result{}}, nil
	}
	return &lead{in, result}, err
}

// minimise returns w and then each smaller workload that has shown the title.
// Whatever ends the search early, those are still worth confirming.
func (x *execution) minimise(ctx context.Context, s *stage, w *workload.Workload, effort pipeline.Effort) []*workload.Workload {
	ctx, cancel := context.WithTimeout(ctx, minimiseTime)
	defer cancel()
	trail := []*workload.Workload{w}
	_, err := minimiser.Minimise(ctx, w, x.Spec.Ioctls(), func(ctx context.Context, candidate *workload.Workload) (bool, error) {
		result, err := x.run(ctx, s, candidate, effort)
		if refused(err) {
			return false, nil
		}
		shows := x.sought(result) >= 0
		if shows {
			trail = append(trail, candidate)
		}
		return shows, err
	})
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		x.log.Warnf("%q may not be minimal: %v", x.job.Sought.Title, err)
	}
	return trail
}

// flatten makes the operations of an input's base image the start of its workload.
func (x *execution) flatten(in Input) Input {
	base, err := x.parse(in.Base)
	if err != nil { // there is none
		return in
	}
	return Input{Variant: in.Variant, Text: Unmounted(base.Ops).String() + in.Text}
}

// Unmounted returns ops, then the closing of each handle that they leave open, then a remount.
func Unmounted(ops []workload.Op) *workload.Workload {
	open := map[workload.Handle]bool{}
	for _, op := range ops {
		switch op.Verb {
		case workload.Open, workload.Tmpfile:
			open[op.Handle] = true
		case workload.Close:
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
