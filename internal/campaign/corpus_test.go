package campaign

import (
	"context"
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/report"
)

func TestTheRecoverysCoverageIsCountedApart(t *testing.T) {
	first, second := coverage.Hit{Point: 1}, coverage.Hit{Point: 2}
	hits := map[string][]coverage.Hit{
		"runs both":    {first, second},
		"recovers one": {first, first.InRecovery()},
		"nothing new":  {second, first.InRecovery()},
	}
	do := func(_ context.Context, job work.Job) (work.Outcome, error) {
		return work.Outcome{Input: job.Input, Verdict: &report.Verdict{}, Operations: []work.Operation{{Name: "write"}},
			Hits: hits[job.Text]}, nil
	}
	dir := t.TempDir()
	_, err := runOnce(t, dir, list{"runs both", "recovers one"}, 0, do)
	check(t, err)
	corpus, err := runOnce(t, dir, list{"runs both", "recovers one", "nothing new"}, 0, do)
	check(t, err)
	if s := statusOf(t, dir); s.Coverage != 2 || s.RecoveryCoverage != 1 || len(corpus) != 2 {
		t.Errorf("%d points, %d of them in recoveries, and the corpus %v", s.Coverage, s.RecoveryCoverage, corpus)
	}
}
