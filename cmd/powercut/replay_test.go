package main

import (
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/verifier"
)

func TestWhatMayHideAFinding(t *testing.T) {
	for _, c := range []struct {
		kept, other verifier.Kind
		want        bool
	}{
		{verifier.LostName, verifier.Unmountable, true},
		{verifier.Checker, verifier.Checker, true},
		{verifier.LostName, verifier.Checker, false},
		{verifier.LostName, verifier.LostData, false},
	} {
		r := &engine.Result{Exploration: explore.Exploration{Recording: &record.Recording{}, Findings: []explore.Finding{{Finding: verifier.Finding{Kind: c.other}}}}}
		if got := masked(r, &report.Kept{Finding: report.Finding{Kind: c.kept}}); got != c.want {
			t.Errorf("%s hides %s: %t", c.other, c.kept, got)
		}
	}
}
