package pipeline

import (
	"context"
	"errors"
)

// Pursue does for one finding of a result what a Run with Effort.Confirm 0 has left out: it gives back the lost
// writes that the finding does not need, recovers its state again, and looks for a plain cut. The workload is
// not recorded again, so this also works for a state that few recordings have.
//
// It returns a copy of the result with that finding alone. One that needs no crash has no state, and stays as it is.
func (s *Session) Pursue(ctx context.Context, r *Result, f Finding) (*Result, error) {
	result, counted := *r, *s
	s, counted.tally = &counted, &tally{}
	result.Findings, result.Hits = []Finding{f}, nil
	if f.State == nil || s.config.Confirm == 0 {
		return &result, nil
	}
	err := s.pursue(ctx, &result)
	result.Hits = s.tally.hits
	return &result, err
}

func (s *Session) pursue(ctx context.Context, result *Result) error {
	history, unstable, err := s.history(ctx, result.Workload)
	if err != nil {
		return err
	}
	if len(unstable) > 0 {
		return InputError{errors.New("the workload's valid states differ from run to run: " + unstable[0].Title)}
	}
	x := s.newExploration(result, history)
	if err := x.shrinkLosses(ctx); err != nil {
		return err
	}
	if err := x.confirm(ctx, 1); err != nil {
		return err
	}
	return x.findPlainCuts(ctx)
}
