package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
)

type executorFunc func(context.Context, work.Job) (work.Outcome, error)

func (f executorFunc) Do(ctx context.Context, job work.Job) (work.Outcome, error) { return f(ctx, job) }

func runOnce(t *testing.T, dir string, source Source, limit time.Duration, do executorFunc) ([]Entry, error) {
	t.Helper()
	c, err := Open(dir, subject(), nil)
	check(t, err)
	defer c.Close()
	err = c.Run(t.Context(), source, do, Options{Slots: func() int { return 1 }, For: limit})
	return c.corpus, err
}

func TestErrorsAfterTheTimeIsUpAreTold(t *testing.T) {
	for _, c := range []struct{ err, want error }{
		{context.DeadlineExceeded, nil},
		{errBroken, errBroken},
		{errors.Join(context.DeadlineExceeded, syscall.ENOSPC), syscall.ENOSPC},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := runOnce(t, "", list{"write"}, time.Second,
				func(ctx context.Context, _ work.Job) (work.Outcome, error) {
					<-ctx.Done()
					return work.Outcome{}, c.err
				})
			if !errors.Is(err, c.want) {
				t.Errorf("a job that ends with %q gives %v, want %v", c.err, err, c.want)
			}
		})
	}
}

// A yields is a list that notes how many hits each outcome is said to have.
type yields struct {
	list
	hits []int
}

func (y *yields) Done(_ Plan, o work.Outcome) error {
	y.hits = append(y.hits, len(o.Hits))
	return nil
}

func TestCoverageIsCreditedToAWorkloadThatReachesIt(t *testing.T) {
	hits := func(points ...coverage.Point) (all []coverage.Hit) {
		for _, p := range points {
			all = append(all, coverage.Hit{Point: p})
		}
		return all
	}
	do := func(_ context.Context, job work.Job) (work.Outcome, error) {
		o := work.Outcome{Input: job.Input, Verdict: &report.Verdict{}, Operations: []work.Operation{{Name: "write"}}}
		switch {
		case job.Task == work.Triage:
			o.Extra = []work.ExtraCoverage{{Input: work.Input{Text: "candidate"}, Hits: hits(2)}}
		case job.Text == "refused":
			o = work.Outcome{Trouble: work.Refused, Hits: hits(1), Extra: []work.ExtraCoverage{{Hits: hits(3)}}}
		case job.Text == "alarm":
			o.Verdict.Findings = []report.Finding{{Level: specs.Bug, Title: "lost"}}
		default:
			o.Hits = hits(1, 2)
		}
		return o, nil
	}
	dir := t.TempDir()
	_, err := runOnce(t, dir, list{"refused", "alarm"}, 0, do)
	check(t, err)
	source := &yields{list: list{"refused", "alarm", "sound", "nothing new"}}
	corpus, err := runOnce(t, dir, source, 0, do)
	check(t, err)
	var got []string
	for _, e := range corpus {
		got = append(got, fmt.Sprint(e.Text, " ", e.Points))
	}
	if want := []string{"candidate 1", "sound 1"}; !slices.Equal(got, want) ||
		!slices.Equal(source.hits, []int{1, 0}) {
		t.Errorf("the corpus is %q, want %q; the source was told of %v hits", got, want, source.hits)
	}
	if s := statusOf(t, dir); s.Coverage != 3 {
		t.Errorf("the coverage is %d, want 3", s.Coverage)
	}
}
