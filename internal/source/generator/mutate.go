package generator

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/workload"
)

const (
	maxMutant = 50
	// mutationTries bounds the search for a mutant that differs from its seed and parses.
	mutationTries = 20
)

// Mutate returns a variation of seed, which follows base as in Generate. It has
// at most 50 operations and ends with one for persistence. other, which may be
// nil, is a second workload to splice from. About half of the mutants
// change only the seed's end.
//
// An operation of seed or other that can no longer succeed gets new arguments or
// is dropped. The others stay even if g would not generate them.
func (g *Generator) Mutate(random *rand.Rand, base []workload.Op, seed, other *workload.Workload) *workload.Workload {
	start, text := g.treeAfter(base), optionalText(seed.Ops)
	var best *workload.Workload
	var features []feature
	most, drawn := -1.0, 0
	for range mutationTries {
		b := g.newBuilder(random, start, maxMutant)
		b.mutate(seed.Ops[:min(len(seed.Ops), maxMutant-1)], other)
		// Parse refuses a splice that writes more than a workload may.
		w, err := g.parse(b.ops)
		if err != nil || w.String() == text {
			continue
		}
		if g.guide == nil {
			return w
		}
		if worth := g.guide.worth(w.Ops, b.tree().features); worth > most {
			best, features, most = w, b.tree().features, worth
		}
		if drawn++; drawn == mutants {
			break
		}
	}
	if best == nil {
		return g.Generate(random, base, 1+len(seed.Ops)%defaultOps)
	}
	g.guide.add(features)
	return best
}

func (b *builder) mutate(rest []workload.Op, other *workload.Workload) {
	failed := failedIn(rest)
	keep := len(rest) - b.random.IntN(min(len(rest)/4, 3)+1)
	if b.chance(60) {
		rest = slices.DeleteFunc(slices.Clone(rest), failed)
		keep = b.random.IntN(len(rest) + 1)
	}
	for _, op := range rest[:keep] {
		// Results for a prefix are cached by its text, so even an operation that failed stays in it.
		c, isCall := b.from.callOf(op)
		if failed(op) && b.remaining() > 1 && (!isCall || c.Available(b.from.profile)) {
			b.ops = append(b.ops, op)
		} else {
			b.addUnchanged(op)
		}
	}
	rest = b.edit(slices.DeleteFunc(slices.Clone(rest[keep:]), failed), other)
	for len(rest) > 0 {
		if b.random.IntN(2*len(rest)+8) == 0 {
			rest = b.edit(rest, other)
			continue
		}
		if !b.avoidsLocks(rest[0]) || !b.isPrepared(rest[0]) || !b.addUnchanged(rest[0]) {
			b.vary(rest[0])
		}
		rest = rest[1:]
	}
	if len(b.ops) == 0 || !persists(b.ops[len(b.ops)-1]) {
		b.persist()
	}
}

// edit makes one change between what is built and rest, and returns what is left to copy.
func (b *builder) edit(rest []workload.Op, other *workload.Workload) []workload.Op {
	// The longer the workload, the likelier a removal, so that a corpus does not drift to the limit.
	switch length := len(b.ops) + len(rest); {
	case len(rest) > 0 && b.chance(8+length):
		return rest[min(len(rest), pick(b.random, 1, 1, 1, 2, 3, 1+length/3)):]
	case len(rest) > 0 && b.chance(40):
		b.vary(rest[0])
		return rest[1:]
	case other != nil && len(other.Ops) > 0 && b.chance(25):
		spliced := other.Ops[b.random.IntN(len(other.Ops)):]
		spliced = slices.DeleteFunc(slices.Clone(spliced[:min(len(spliced), maxMutant/3)]), failedIn(other.Ops))
		if b.chance(50) {
			return spliced
		}
		return slices.Concat(spliced[:min(len(spliced), 1+b.random.IntN(4))], rest)
	}
	for range pick(b.random, 1, 1, 2, 3) {
		if b.remaining() > 1 {
			b.step()
		}
	}
	return rest
}

// addUnchanged adds an operation of a seed as it is. A freeze brings its own thaw.
func (b *builder) addUnchanged(op workload.Op) bool {
	return op.Verb == workload.Thaw || b.attempt(func() bool { return b.add(op) })
}

// vary adds op with some other arguments, if it finds any that succeed.
func (b *builder) vary(op workload.Op) {
	b.retry(func() bool { return b.addVariant(op) })
}

func (b *builder) addVariant(old workload.Op) bool {
	if a, _, ok := b.from.actionOf(old); ok {
		return b.addAction(a)
	}
	switch old.Verb {
	case workload.Ioctl:
		return b.addIoctlVariant(old)
	case workload.Thaw, workload.Fail, workload.Fill, workload.Hold, workload.Wait:
		return false
	}
	if b.chance(30) {
		return b.addAlike(old)
	}
	op, ok := b.propose(old.Verb)
	if !ok {
		return false
	}
	b.bias(&op)
	switch b.random.IntN(4) {
	case 0, 1:
		op.Path, op.Handle = old.Path, old.Handle
	case 2:
		p, h := op.Path, op.Handle
		op = old
		op.Path, op.Handle = p, h
	}
	op.MayFail = old.MayFail
	return op.String() != old.String() && b.avoidsLocks(op) && b.add(op)
}

// addAlike adds an operation on the files of old, with another verb that does the same sort of thing.
func (b *builder) addAlike(old workload.Op) bool {
	alike := slices.DeleteFunc(slices.Concat(b.from.changes, b.persistences()), func(w weighted[workload.Verb]) bool {
		return w.value == old.Verb || sortOf(workload.Op{Verb: w.value}) != sortOf(old)
	})
	if len(alike) == 0 || old.Effect().Handle != workload.KeepsHandle {
		return false
	}
	op, ok := b.propose(pick(b.random, alike...).value)
	if op.Path == "" || old.Path == "" {
		return false
	}
	op.Path = old.Path
	if op.Dest != "" {
		op.Dest = cmp.Or(old.Dest, op.Dest)
	}
	return ok && b.addAllowed(op)
}

// sortOf tells apart the operations that give an inode a name, make one, remove a name, change data,
// change attributes, and promise.
func sortOf(op workload.Op) uint64 {
	e := op.Effect()
	return bits(e.Dest == workload.GetsSource, e.Makes != 0 && e.Data == workload.KeepsData && !e.Moves(),
		e.Path == workload.Removed && !e.Moves(), e.Data != workload.KeepsData,
		e.Attribute != workload.KeepsAttributes, persists(op))
}

// persists reports whether op is a persistence operation and nothing else.
func persists(op workload.Op) bool {
	e := op.Effect()
	return e.Persists != workload.PersistsNothing && e.Data == workload.KeepsData && e.Mount == workload.KeepsMount
}
