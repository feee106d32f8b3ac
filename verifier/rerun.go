package verifier

import (
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// JudgeRerun returns what is wrong with the rerun of some operations, in which the power never failed.
// It gave either a history or a tree that a clean unmount changed; the other is nil.
func JudgeRerun(history *validfinder.History, unstable *validfinder.Unstable, ops []workload.Op) []Finding {
	if history != nil {
		if departure := validfinder.Check(history, ops); departure != nil {
			return []Finding{WrongWithoutCrash(departure, ops)}
		}
	}
	if unstable == nil {
		return nil
	}
	findings := Unstable(unstable.Before, unstable.After)
	if len(findings) == 0 {
		return Structure(unstable.Before)
	}
	for i := range findings {
		findings[i].PromisedAt = unstable.Time
		findings[i].Source = "a sync and a clean unmount after that operation, with no crash"
	}
	return findings
}

// RefusedWithoutCrash is the finding for a call that the file system refuses in a recording or a rerun.
func RefusedWithoutCrash(fault tree.Fault, log []string) Finding {
	f := callFails(ReadFails, WithoutACrash, fault)
	if fault.Call == "mount" {
		f.Code = MountFails
	}
	return f.quoting(log[max(len(log)-10, 0):])
}
