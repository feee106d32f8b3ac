package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/powercut/powercut/verifier"
)

// PlainCut is a finding as it shows when the power fails between two calls, and every
// completed write is on the disk. That is the failure which dm-flakey gives.
type PlainCut struct {
	verifier.Finding
	After int // operations
}

// findPlainCuts looks for each finding after the call that its cut follows or interrupts, and after the last call.
// Like the reruns, it is left out of a quick look.
func (x *exploration) findPlainCuts(ctx context.Context) error {
	shown := map[int][]verifier.Finding{}
	for _, f := range x.pursued() {
		if x.inspect != nil || strings.HasSuffix(f.Title, verifier.AgainSuffix) {
			continue
		}
		_, torn := f.State.Torn()
		between := f.Moment.Done == f.Moment.Started && f.Moment.Done > 0 && x.result.Recording.EndingAt(f.State.Position()) == ""
		if between && !torn && len(f.State.Lost()) == 0 {
			f.Plain = &PlainCut{f.Finding, f.Moment.Done}
			continue
		}
		if x.config.Confirm == 0 || f.Kind == verifier.Hang { // each try could cost the timeout
			continue
		}
		for _, t := range slices.Compact([]int{max(f.Moment.Done, 1), max(f.Moment.Started, 1), len(x.result.Workload.Ops)}) {
			findings, known := shown[t]
			if !known {
				var err error
				if findings, err = x.again(x.result.Space.InOrder(x.result.Recording.returned(t)))(ctx, x.with); err != nil {
					return err
				}
				shown[t] = findings
			}
			f.PlainTried = append(f.PlainTried, t)
			if same := indexOfTitle(findings, f.Finding); same >= 0 {
				f.Plain = &PlainCut{findings[same], t}
				break
			}
		}
	}
	return nil
}
