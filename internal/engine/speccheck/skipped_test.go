package speccheck

import (
	"testing"

	"github.com/powercut/powercut/specs/syzlang"
)

func TestSkippedStepsGroupByFileAndReason(t *testing.T) {
	steps := SkippedSteps([]syzlang.Skipped{
		{File: "a.txt", Line: 1, Name: "read", Reason: "why"},
		{File: "b.txt", Name: "the whole file", Reason: "why"},
		{File: "a.txt", Line: 3, Name: "write", Reason: "why"},
	})
	if len(steps) != 2 || steps[0].Detail != "a.txt: skipped read (line 1), write (line 3)\nwhy" ||
		steps[1].Detail != "b.txt: skipped the whole file\nwhy" {
		t.Errorf("got %+v", steps)
	}
}
