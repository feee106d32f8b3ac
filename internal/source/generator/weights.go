package generator

import (
	"math/rand/v2"

	"github.com/powercut/powercut/workload"
)

type weighted[T any] struct {
	value  T
	weight int
}

// persistences favours sync early, where it gives later changes something
// durable to damage. Late, it would hide what an fsync forgot.
func (g *draft) persistences() []weighted[workload.Verb] {
	sync := 3
	if len(g.ops) < g.options.Ops*2/5 {
		sync = 40
	}
	return []weighted[workload.Verb]{
		{workload.Fsync, 75}, {workload.Fdatasync, 14}, {workload.Msync, 5}, {workload.Sync, sync},
	}
}

func (g *draft) fallocMode() workload.FallocMode {
	return pickWeighted(g.random, []weighted[workload.FallocMode]{
		{workload.Alloc, 2}, {workload.Keep, 3}, {workload.Punch, 3}, {workload.Zero, 2},
		{workload.ZeroKeep, 2}, {workload.Collapse, 3}, {workload.Insert, 2},
	})
}

func (g *draft) chance(percent int) bool { return g.random.IntN(100) < percent }

// pick returns the zero value if there is nothing to pick from.
func pick[T any](random *rand.Rand, from ...T) (picked T) {
	if len(from) > 0 {
		picked = from[random.IntN(len(from))]
	}
	return picked
}

func pickWeighted[T any](random *rand.Rand, from []weighted[T]) T {
	total := 0
	for _, w := range from {
		total += w.weight
	}
	n := random.IntN(total)
	for n >= from[0].weight {
		n, from = n-from[0].weight, from[1:]
	}
	return from[0].value
}
