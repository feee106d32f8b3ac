package pipeline

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/powercut/powercut/verifier"
)

// repeat runs again Config.Confirm times, first in a fresh guest, and counts for each finding how often it shows.
func (s *Session) repeat(findings []*Finding, again func(lender) ([]verifier.Finding, error)) error {
	lend := s.pool.withFresh
	for range s.config.Confirm {
		seen, err := again(lend)
		if err != nil && !errors.As(err, new(InputError)) {
			return err
		}
		for _, f := range findings {
			if f.Reruns++; slices.ContainsFunc(seen, func(g verifier.Finding) bool { return titleOf(g) == titleOf(f.Finding) }) {
				f.Reproduced++
			}
		}
		lend = s.pool.with
	}
	return nil
}

// confirmWithoutCrash adds findings that came up in a plain run of the workload, which again repeats.
func (s *Session) confirmWithoutCrash(ctx context.Context, result *Result, findings []verifier.Finding, again func(lender) ([]verifier.Finding, error)) error {
	result.Findings = make([]Finding, min(len(findings), maxFindings))
	result.Omitted = len(findings) - len(result.Findings)
	var all []*Finding
	for i := range result.Findings {
		result.Findings[i].Finding = findings[i]
		all = append(all, &result.Findings[i])
	}
	return errors.Join(s.repeat(all, again), ctx.Err())
}

// confirm recovers each finding's own state again, with no step taken from memory. Findings of one state share the reruns.
func (x *exploration) confirm(ctx context.Context, workers int) error {
	var groups [][]*Finding
	for i := range x.result.Findings {
		f := &x.result.Findings[i]
		same := slices.IndexFunc(groups, func(g []*Finding) bool { return g[0].Moment == f.Moment && g[0].State.Key() == f.State.Key() })
		if same < 0 {
			same, groups = len(groups), append(groups, nil)
		}
		groups[same] = append(groups[same], f)
	}
	plan := x.plan
	plan.Memo = nil
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(workers)
	for _, group := range groups {
		state := *group[0].State
		running.Go(func() error {
			return x.repeat(group, func(lend lender) ([]verifier.Finding, error) {
				outcome, err := x.recoverOn(ctx, lend, state, plan)
				if err != nil {
					return nil, err
				}
				return x.judge(&recovered{Outcome: outcome, state: state}, state)
			})
		})
	}
	return running.Wait()
}
