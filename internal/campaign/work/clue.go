package work

import (
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/source/pattern"
	"github.com/powercut/powercut/workload"
)

// Clue is what triage wants to know of a finding beyond its symptom.
type Clue struct {
	Steps pattern.Steps
	Hint  screen.Hint
}

// cluesOf has one for each finding of a result, whose workload follows the operations of a base image.
func (x *execution) cluesOf(p *prepared, base string, result *engine.Result) (clues []Clue) {
	for _, f := range result.Findings {
		ops := slices.Concat(x.opsOf(base), upToCut(result, f))
		steps := pattern.Follow(ops, f.Path).Steps(p.namer.Name)
		clues = append(clues, Clue{steps, screen.HintOf(f, result.Workload.Ops)})
	}
	return clues
}

// opsOf returns the operations that make a base image, with the remount that stands for their end.
func (x *execution) opsOf(base string) []workload.Op {
	w, err := x.parse(base)
	if err != nil { // an empty text does not parse
		return nil
	}
	return Unmounted(w.Ops).Ops
}

// upToCut returns the operations that had started at a finding's cut. Only those that failed have a "?".
// If that is not known, none has.
func upToCut(result *engine.Result, f explore.Finding) []workload.Op {
	if result.Recording == nil {
		ops := slices.Clone(result.Workload.Ops)
		for i := range ops {
			ops[i].MayFail = false
		}
		return ops
	}
	ops := asRun(result).Ops
	if f.State != nil {
		ops = ops[:max(f.Moment.Started, 1)]
	}
	return ops
}
