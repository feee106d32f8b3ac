// Package minimiser shrinks a workload for as long as a predicate holds for it.
package minimiser

import (
	"context"
	"fmt"
	"slices"

	"github.com/powercut/powercut/workload"
)

// Minimise removes operations from w, in chunks and then one at a time, until
// no single one can go: without it the text does not parse, or shows is false.
// The result has Ops[i] on line i+1, and w is left as it is.
//
// shows is taken to be true of w. It is called only on workloads that parse
// with ioctls, and at most once for each text. It must answer false, not with an
// error, for a candidate that cannot run because it lost a line that it needed.
//
// An error from shows or ctx ends the search. It is returned as it is, together
// with the smallest workload so far. The workload is nil only if w does not parse.
func Minimise(ctx context.Context, w *workload.Workload, ioctls workload.Ioctls,
	shows func(context.Context, *workload.Workload) (bool, error),
) (*workload.Workload, error) {
	start, err := workload.Parse(w.Name, []byte(w.String()), ioctls)
	if err != nil {
		return nil, fmt.Errorf("reading the workload to minimise: %w", err)
	}
	s := search{best: start, ioctls: ioctls, shows: shows, rejected: map[string]bool{}}
	for chunk := len(start.Ops) / 2; chunk > 1; chunk = min(chunk, len(s.best.Ops)) / 2 {
		if err := s.sweep(ctx, chunk); err != nil {
			return s.best, err
		}
	}
	// One removal can free an operation that was needed when its turn came.
	for {
		before := len(s.best.Ops)
		if err := s.sweep(ctx, 1); err != nil {
			return s.best, err
		}
		if err := s.sweepFreezes(ctx); err != nil || len(s.best.Ops) == before {
			return s.best, err
		}
	}
}

type search struct {
	best   *workload.Workload
	ioctls workload.Ioctls
	shows  func(context.Context, *workload.Workload) (bool, error)
	// rejected holds texts. An accepted one cannot come up again, since candidates only shrink.
	rejected map[string]bool
}

// sweep tries to remove each run of chunk operations. It starts at the end,
// so that an operation goes before those that it depends on.
func (s *search) sweep(ctx context.Context, chunk int) error {
	for end := len(s.best.Ops); end > 0; end -= chunk {
		if err := s.tryWithout(ctx, max(0, end-chunk), end); err != nil {
			return err
		}
	}
	return nil
}

// sweepFreezes tries to remove each freeze with the thaw right after it, since
// neither parses alone in the middle of a workload.
func (s *search) sweepFreezes(ctx context.Context) error {
	for i := len(s.best.Ops) - 2; i >= 0; i-- {
		if ops := s.best.Ops[i:]; len(ops) >= 2 && ops[0].Verb == workload.Freeze && ops[1].Verb == workload.Thaw {
			if err := s.tryWithout(ctx, i, i+2); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryWithout removes best.Ops[from:to] if what is left still shows.
func (s *search) tryWithout(ctx context.Context, from, to int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	text := (&workload.Workload{Ops: slices.Concat(s.best.Ops[:from], s.best.Ops[to:])}).String()
	candidate, parseErr := workload.Parse(s.best.Name, []byte(text), s.ioctls)
	if parseErr != nil || s.rejected[text] {
		return nil
	}
	shown, err := s.shows(ctx, candidate)
	switch {
	case err != nil:
		return err
	case shown:
		s.best = candidate
	default:
		s.rejected[text] = true
	}
	return nil
}
