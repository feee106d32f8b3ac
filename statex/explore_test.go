package statex

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
)

// separateWrites writes the first n blocks one by one, with no flush.
func separateWrites(n int) (m model) {
	for b := range n {
		m.log = append(m.log, Entry{Offset: int64(b) * BlockSize, Length: BlockSize, Data: fill(1, 1)})
	}
	return m
}

// unlikeliness is 0 in order, 1 or 2 for that many whole writes lost, and 3 for the rest.
func unlikeliness(s State) int {
	if slices.ContainsFunc(s.Lost(), func(l Loss) bool { return l.Blocks < l.Of }) {
		return 3
	}
	return min(len(s.Lost()), 3)
}

func TestExploreTakesLikeliestFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Lose: rapid.IntRange(AnyLoss, 3).Draw(t, "lose"), NoPrune: rapid.Bool().Draw(t, "no prune"),
			Budget: ample, Workers: 1}
		var order []int
		for _, s := range try(models().Draw(t, "model"), decisionTrees().Draw(t, "recovery"), limits).recovered {
			order = append(order, unlikeliness(s))
		}
		if !slices.IsSorted(order) {
			t.Fatalf("recovered in the order %v", order)
		}
	})
}

func TestBudgetCapsOnlyStatesOutOfOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := try(models().Draw(t, "model"), decisionTrees().Draw(t, "recovery"), Limits{
			Lose:    rapid.SampledFrom([]int{AnyLoss, 1, 2}).Draw(t, "lose"),
			Budget:  rapid.IntRange(0, 4).Draw(t, "budget"),
			NoPrune: rapid.Bool().Draw(t, "no prune"),
			Workers: rapid.IntRange(1, 3).Draw(t, "workers"),
		})
		visited := func(s modelState) bool {
			return slices.ContainsFunc(x.visits,
				func(v visit) bool { return v.has(s) })
		}
		for _, s := range x.model.states(0) {
			if !visited(s) {
				t.Fatalf("the in-order state %+v was left out", s)
			}
		}
		spent := len(slices.DeleteFunc(x.recovered, func(s State) bool { return len(s.Lost()) == 0 }))
		left := len(slices.DeleteFunc(x.model.counted(x.limits.Lose), visited))
		if spent > x.limits.Budget || left > 0 && spent < x.limits.Budget {
			t.Fatalf("spent %d of a budget of %d, and left out %d states", spent, x.limits.Budget, left)
		}
		if p := x.progress; p.States.Int64()-p.Decided.Int64() != int64(left) || p.Exhaustive != (left == 0) {
			t.Fatalf("%+v, with %d states left out", p, left)
		}
	})
}

// funcs is an Explorer made of two functions.
type funcs struct {
	recover func(context.Context, State) (Reads, error)
	visit   func(*Class) bool
}

func (f funcs) Recover(ctx context.Context, s State) (struct{}, Reads, error) {
	reads, err := f.recover(ctx, s)
	return struct{}{}, reads, err
}

func (f funcs) Visit(c *Class, _ struct{}, _ Progress) bool { return f.visit(c) }

// The first recovery finds more classes than workers. The next two hang until
// they are cancelled, and the fourth ends the exploration. synctest fails a test
// that deadlocks or leaves a goroutine behind.
func TestExploreEndsCleanly(t *testing.T) {
	broken := errors.New("the guest is gone")
	for name, want := range map[string]error{"error": broken, "cancelled": context.Canceled, "Visit refuses": nil} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var started, returned, visits atomic.Int32
				progress, err := Explore(ctx, separateWrites(diskBlocks).space(),
					Limits{Lose: AnyLoss, Budget: ample, NoPrune: true, Workers: 3}, funcs{
						recover: func(ctx context.Context, _ State) (Reads, error) {
							defer returned.Add(1)
							switch n := started.Add(1); {
							case n == 2 || n == 3:
								<-ctx.Done()
								return Reads{}, ctx.Err()
							case n == 4 && errors.Is(want, context.Canceled):
								cancel()
							case n == 4:
								return Reads{}, want
							}
							return Reads{}, nil
						},
						visit: func(*Class) bool { return visits.Add(1) < 2 || want != nil },
					})
				if !errors.Is(err, want) || progress.Exhaustive || started.Load() != 4 || returned.Load() != 4 {
					t.Errorf("got %+v, %v, after %d of %d recoveries returned; want %v after 4 of 4",
						progress, err, returned.Load(), started.Load(), want)
				}
			})
		})
	}
}

func TestFullFrontierGivesUpTheUnlikeliest(t *testing.T) {
	var f frontier
	f.add(pending{rank: 2})
	f.add(pending{rank: 1})
	for range maxPending - 1 {
		f.add(pending{})
	}
	if !f.overflowed || len(f.ranks[1]) != 1 || len(f.ranks[2]) != 0 {
		t.Errorf("overflowed %t, with %d of rank 1 and %d of rank 2", f.overflowed, len(f.ranks[1]), len(f.ranks[2]))
	}
	f.add(pending{})
	f.add(pending{})
	if f.Len() != maxPending+1 || len(f.ranks[0]) != f.Len() {
		t.Errorf("%d pending, %d of them in order; want all %d in-order classes",
			f.Len(), len(f.ranks[0]), maxPending+1)
	}
}
