package generator

import (
	"math/rand/v2"

	"github.com/powercut/powercut/workload"
)

type weighted[T any] struct {
	value  T
	weight int
}

// changes weighs proposals, not results: a verb that the tree seldom permits needs more weight.
func (g *draft) changes() []weighted[workload.Verb] {
	return []weighted[workload.Verb]{
		{workload.Creat, 20}, {workload.Mkdir, 30}, {workload.Mkfifo, 2}, {workload.Symlink, 4},
		{workload.Rename, 65}, {workload.Link, 45}, {workload.Unlink, 28}, {workload.Rmdir, 14},
		{workload.Exchange, 14},

		{workload.Write, 45}, {workload.Append, 12}, {workload.Mwrite, 14}, {workload.Swrite, 4},
		{workload.Dwrite, 10}, {workload.Dswrite, 3},
		{workload.Truncate, 28}, {workload.Falloc, 45}, {workload.Clone, 14}, {workload.Copy, 8},

		{workload.Chmod, 4}, {workload.Chown, 4}, {workload.Utimes, 2},
		{workload.Setxattr, 12}, {workload.Removexattr, 25},

		{workload.Open, 9}, {workload.Tmpfile, 4}, {workload.Linkfd, 25}, {workload.Close, 10},

		{workload.Read, 2}, {workload.Syncrange, 4}, {workload.Dropcaches, 4},
		{workload.Freeze, 2}, {workload.Remount, 1},
	}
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
