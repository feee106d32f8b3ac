package pipeline

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/powercut/powercut/internal/minimiser"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// A trial is one more run of whatever gave some findings.
type trial func(context.Context, lender) ([]verifier.Finding, error)

// repeat runs a trial Config.Confirm times, once in a fresh guest, and counts for each finding how often it shows.
func (s *Session) repeat(ctx context.Context, findings []*Finding, workers int, again trial) error {
	runs := make([][]verifier.Finding, s.config.Confirm)
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(workers)
	for i := range runs {
		lend := s.with
		if i == 0 {
			lend = s.withFresh
		}
		running.Go(func() (err error) {
			// An operation that fails this time has not shown the finding.
			if runs[i], err = again(ctx, lend); errors.As(err, new(InputError)) {
				return nil
			}
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	for _, seen := range runs {
		for _, f := range findings {
			if f.Reruns++; slices.ContainsFunc(seen, func(g verifier.Finding) bool { return g.Kind == f.Kind && g.Title == f.Title }) {
				f.Reproduced++
			}
		}
	}
	return nil
}

// confirmWithoutCrash adds findings that came up in a plain run of the workload.
func (s *Session) confirmWithoutCrash(ctx context.Context, result *Result, findings []verifier.Finding, workers int, again trial) error {
	result.Findings = make([]Finding, min(len(findings), maxFindings))
	result.Omitted = len(findings) - len(result.Findings)
	var all []*Finding
	for i := range result.Findings {
		result.Findings[i].Finding = findings[i]
		all = append(all, &result.Findings[i])
	}
	return s.repeat(ctx, all, workers, again)
}

// confirm recovers each finding's own state again, with no step taken from memory. Findings of one state share the reruns.
func (x *exploration) confirm(ctx context.Context, workers int) error {
	var groups [][]*Finding
	for _, f := range x.pursued() {
		same := slices.IndexFunc(groups, func(g []*Finding) bool { return g[0].Moment == f.Moment && g[0].State.Key() == f.State.Key() })
		if same < 0 {
			same, groups = len(groups), append(groups, nil)
		}
		groups[same] = append(groups[same], f)
	}
	for _, group := range groups {
		if err := x.repeat(ctx, group, workers, x.again(*group[0].State)); err != nil {
			return err
		}
	}
	return nil
}

// again is the trial that recovers and judges one state.
func (x *exploration) again(state statex.State) trial {
	return func(ctx context.Context, lend lender) ([]verifier.Finding, error) {
		_, findings, err := x.examine(ctx, lend, state)
		return findings, err
	}
}

func (x *exploration) examine(ctx context.Context, lend lender, state statex.State) (*recovered, []verifier.Finding, error) {
	plan := x.inspect.within(x.plan, x.result.Recording.PrintedAt(state.Position()), nil)
	plan.Memo = nil
	outcome, err := x.recoverOn(ctx, lend, state, plan)
	if err != nil {
		return nil, nil, err
	}
	r := &recovered{Outcome: outcome, state: state}
	findings, err := x.judge(r, state)
	return r, findings, err
}

// shrinkLosses gives back to each finding's state the lost writes that the finding does not need.
// Like the reruns, it is left out of a quick look.
func (x *exploration) shrinkLosses(ctx context.Context) error {
	for _, f := range x.pursued() {
		state := *f.State
		if x.config.Confirm == 0 || len(state.Lost()) < 2 || f.Kind == verifier.Hang {
			continue
		}
		_, err := minimiser.Shrink(ctx, state.Lost(), func(ctx context.Context, lost []statex.Loss) (bool, error) {
			fewer := state.LosingOnly(lost)
			r, findings, err := x.examine(ctx, x.with, fewer)
			same := indexOfTitle(findings, f.Finding)
			shows := same >= 0 && findings[same].Missing >= f.Missing
			if shows {
				smaller := x.place(findings[same], r, fewer)
				f.Finding, f.State, f.Differences = smaller.Finding, smaller.State, smaller.Differences
			}
			return shows, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
