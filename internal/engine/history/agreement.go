package history

import (
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/workload"
)

// CheckAgreement refuses a workload in which an operation gets further in one of the two runs.
func (found Found) CheckAgreement(w *workload.Workload, recording *record.Recording) error {
	for i, op := range w.Ops {
		recorded, rerun := recording.Results[i], found.History.Steps[i]
		if recorded.Errno != 0 && len(recording.FailedBefore(recording.Spans[i].End)) > 0 {
			continue // Recording.Amend allows for it
		}
		if (recorded.Errno == 0) != (rerun.Errno == 0) || recorded.Reached != rerun.Reached {
			return usage.Errorf("%s:%d: how far %s gets depends on the syncs before it, "+
				"so the workload has no valid states to compare with", w.Name, op.Line, op)
		}
	}
	return nil
}
