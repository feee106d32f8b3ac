package minimiser

import (
	"context"
	"fmt"
	"slices"
)

// Shrink returns some of items, in their order, for which shows is true and from
// which no single one can go. That may be none of them. items is left as it is.
//
// shows is taken to be true of items, and is called at most once for each subset.
// An error from it or ctx ends the search, and comes with the smallest subset so far.
func Shrink[T any](ctx context.Context, items []T, shows func(context.Context, []T) (bool, error)) ([]T, error) {
	s := newShrinker(items, shows)
	err := s.halve(ctx)
	if err == nil {
		err = s.sweepUntilStable(ctx)
	}
	return s.subset(s.kept), err
}

type shrinker[T any] struct {
	items    []T
	shows    func(context.Context, []T) (bool, error)
	kept     []int           // indexes into items
	rejected map[string]bool // an accepted subset cannot come up again
}

func newShrinker[T any](items []T, shows func(context.Context, []T) (bool, error)) *shrinker[T] {
	s := &shrinker[T]{items: items, shows: shows, rejected: map[string]bool{}}
	for i := range items {
		s.kept = append(s.kept, i)
	}
	return s
}

func (s *shrinker[T]) subset(indexes []int) []T {
	subset := make([]T, len(indexes))
	for i, index := range indexes {
		subset[i] = s.items[index]
	}
	return subset
}

// halve drops either half for as long as one can go.
func (s *shrinker[T]) halve(ctx context.Context) error {
	for n := len(s.kept); n > 3; n = len(s.kept) {
		gone, err := s.drop(ctx, n/2, n)
		if err == nil && !gone {
			gone, err = s.drop(ctx, 0, n/2)
		}
		if !gone {
			return err
		}
	}
	return nil
}

// sweepUntilStable repeats sweep until it removes nothing: one removal can make an item needless that was kept before.
func (s *shrinker[T]) sweepUntilStable(ctx context.Context) error {
	for {
		before := len(s.kept)
		if err := s.sweep(ctx); err != nil || len(s.kept) == before {
			return err
		}
	}
}

// sweep starts at the end, so that an item goes before those that it depends on.
// Its stride doubles while items go, then halves to find the next that is needed.
// A short run thus costs about a call for each item, and a long one its logarithm.
func (s *shrinker[T]) sweep(ctx context.Context) error {
	run, suspects := 0, 0 // gone since the last needed item; how many before end are known to hold the next
	for end := len(s.kept); end > 0; {
		stride := min(max(run, 1), end)
		if suspects > 0 {
			stride = max(suspects/2, 1)
		}
		gone, err := s.drop(ctx, end-stride, end)
		switch {
		case err != nil:
			return err
		case gone:
			end, run, suspects = end-stride, run+stride, max(suspects-stride, 0)
		case stride == 1:
			end, run, suspects = end-1, 0, 0
		default:
			suspects = stride
		}
	}
	return nil
}

// drop removes kept[from:to] if what is left still shows.
func (s *shrinker[T]) drop(ctx context.Context, from, to int) (bool, error) {
	left := slices.Concat(s.kept[:from], s.kept[to:])
	key := fmt.Sprint(left)
	if err := ctx.Err(); err != nil || s.rejected[key] {
		return false, err
	}
	shown, err := s.shows(ctx, s.subset(left))
	switch {
	case err != nil:
		return false, err
	case shown:
		s.kept = left
	default:
		s.rejected[key] = true
	}
	return shown, nil
}
