package generator

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// A crash line, or a line with other mount options, costs more than any other. So these are not drawn as the
// other verbs are, but planned for a share of the workloads, or for all if the user's list names the verb.
var plannedPercent = []weighted[workload.Verb]{{workload.Crash, 10}, {workload.Reconfigure, 3}, {workload.Remount, 3}}

// A plannedLine is added once the workload has some number of operations.
type plannedLine struct {
	after int
	verb  workload.Verb
}

// plannedVerbs lists those that are generated only by plan, as far as the file system allows them.
func (g *Generator) plannedVerbs() (names []string) {
	if !g.profile.OnlySynced && !g.shadows(workload.Crash) {
		names = append(names, string(workload.Crash))
	}
	if len(g.spec.Switches(workload.Reconfigure, g.profile)) > 0 && !g.shadows(workload.Reconfigure) {
		names = append(names, string(workload.Reconfigure))
	}
	return names
}

func proposeNothing(*draft, *workload.Op) bool { return false }

// plan chooses the places of such lines, in the first half of what is left to generate.
func (b *builder) plan() {
	for _, w := range plannedPercent {
		if b.from.uses[string(w.value)] != wanted || !b.from.narrowed && !b.chance(w.weight) {
			continue
		}
		for range pick(b.random, 1, 1, 1, 2) {
			b.planned = append(b.planned, plannedLine{len(b.ops) + 1 + b.random.IntN(1+b.remaining()/2), w.value})
		}
	}
	slices.SortStableFunc(b.planned, func(a, b plannedLine) int { return a.after - b.after })
}

// addPlanned adds the next planned line if it is due. That mostly waits for a promise, which leaves a log to replay.
func (b *builder) addPlanned() bool {
	if len(b.planned) == 0 || len(b.ops) < b.planned[0].after {
		return false
	}
	if !promises(b.ops[len(b.ops)-1]) && b.remaining() > 3 && b.chance(70) {
		return false
	}
	op := workload.Op{Verb: b.planned[0].verb}
	op.Options = pick(b.random, b.from.spec.Switches(op.Verb, b.from.profile)...)
	b.planned = b.planned[1:]
	if !op.StartsAnew() || !b.attempt(func() bool { return b.add(op) }) {
		return false
	}
	if op.Verb == workload.Crash && b.chance(40) {
		b.attempt(b.growTail)
	}
	return true
}

// growTail makes a file longer that ends inside a block. What the disk has in the rest of that block must not show.
func (b *builder) growTail() bool {
	w := b.tree()
	sizeOf := func(p workload.Path) int64 { return w.inodes[w.names[p]].size.likely }
	p := pick(b.random, slices.DeleteFunc(w.paths(regular), func(p workload.Path) bool { return sizeOf(p)%block == 0 })...)
	end := (sizeOf(p)/block + pick[int64](b.random, 1, 2)) * block
	return p != "" && b.addAllowed(pick(b.random,
		workload.Op{Verb: workload.Truncate, Path: p, Length: end},
		workload.Op{Verb: workload.Write, Path: p, Offset: end, Length: block},
		workload.Op{Verb: workload.Falloc, Path: p, Falloc: workload.Alloc, Length: end}))
}

// crash makes w the tree that a recovery is likely to show: without the inodes that were made since the last promise.
func (w *fsTree) crash() {
	clear(w.handles)
	for _, c := range slices.Backward(w.changes) {
		if c.persists {
			break
		}
		if made := c.path != "" && c.dest == "" && w.inodes[c.inode].durability == unwritten; !made {
			continue
		}
		for _, name := range w.namesOf(c.inode) {
			for _, p := range sortedKeys(w.names) {
				if p == name || below(p, name) {
					delete(w.names, p)
				}
			}
		}
	}
}
