package recrash

import (
	"context"
	"math/big"
	"slices"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Outcome is the sum of the explorations of a workload's parts. Its Recording and its Space have the requests
// before the first crash line or change of options, but the recording says how each operation ended.
type Outcome struct {
	explore.Exploration
	Trail
	Resumed int // as in history.Found
}

// Trail says how a workload has gone through its parts. It is zero for one that has none.
type Trail struct {
	Crashes Tallies
	// Unfinished says that no run has had its last part explored.
	Unfinished bool

	origins map[verifier.Symptom]origin
}

// An origin is where a finding has shown.
type origin struct {
	part  *Part
	space *statex.Space
}

func newOutcome() (o Outcome) {
	o.States, o.Decided, o.origins = new(big.Int), new(big.Int), map[verifier.Symptom]origin{}
	return o
}

// PartOf returns the part in which a finding has shown, or nil.
func (t Trail) PartOf(f explore.Finding) *Part { return t.origins[f.Symptom].part }

// Pursue confirms a finding that has a part and a crash state.
func (t Trail) Pursue(ctx context.Context, guests *driver.Guests, effort explore.Effort,
	f explore.Finding) ([]explore.Finding, error) {
	o := t.origins[f.Symptom]
	x, err := explore.Confirm(ctx, guests, o.part.subjectOf(f), effort,
		explore.Exploration{Space: o.space, Findings: []explore.Finding{f}})
	return x.Findings, err
}

// Showing returns the recording that shows a finding of the part, which may be nil, and w as far as that goes.
// An operation after a crash line gets a "?" unless it is known to have succeeded.
func (p *Part) Showing(w *workload.Workload, f explore.Finding) (*workload.Workload, *record.Recording) {
	r, end := p.Recording, p.End()
	if f.Recording != nil {
		r, end = f.Recording, len(f.Recording.Spans)
	}
	ops := slices.Clone(w.Ops[:end])
	for i := 0; len(p.Cuts) > 0 && i < end; i++ {
		failed := r == nil || !r.Succeeded(i)
		ops[i].MayFail = ops[i].MayFail || failed && i > p.Cuts[0].Index && !ops[i].StartsAnew()
	}
	return &workload.Workload{Name: w.Name, Ops: ops}, r
}
