package generator

import (
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/workload"
)

// proposals bounds the search for one operation.
const proposals = 50

// A builder is a draft for one file system. Its model holds only the expected fsTree.
type builder struct {
	draft
	from  *Generator
	focus focus
	// depth counts the prerequisites of one ioctl, since a spec can make them go round in a circle.
	depth int
}

func (g *Generator) newBuilder(random *rand.Rand, start *fsTree, ops int) *builder {
	b := &builder{draft: draft{random: random, options: Options{Ops: ops}, model: model{start}}, from: g}
	b.focus = b.newFocus()
	return b
}

func (b *builder) tree() *fsTree { return b.model.expected() }

func (b *builder) may(verb workload.Verb) bool {
	return b.from.uses[string(verb)] != unused && !b.from.shadows(verb)
}

// add appends op if the model expects it to succeed.
func (b *builder) add(op workload.Op) bool {
	next := b.tree().clone()
	if !b.from.apply(next, op) {
		return false
	}
	b.model, b.ops = model{next}, append(b.ops, op)
	if op.Verb == workload.Freeze {
		b.ops = append(b.ops, workload.Op{Verb: workload.Thaw})
	}
	return true
}

// attempt keeps what step adds only if step succeeds and leaves room for the ending.
func (b *builder) attempt(step func() bool) bool {
	before := b.draft
	if step() && b.remaining() >= 1 {
		return true
	}
	b.draft = before
	return false
}

// populate often starts with a small tree that is on disk, since most bugs damage something old.
func (b *builder) populate() {
	if b.options.Ops < 5 || b.chance(35) {
		return
	}
	for range min(pick(b.random, 0, 1, 1, 1, 2), b.options.Ops/5) {
		b.addFirstOf(workload.Mkdir)
	}
	for range 1 + b.random.IntN(min(3, b.options.Ops/5)) {
		b.addFirstOf(pick(b.random, workload.Write, workload.Write, workload.Creat), workload.Write, workload.Creat)
	}
	if b.chance(70) {
		b.addFirstOf(workload.Sync)
	}
}

func (b *builder) addFirstOf(verbs ...workload.Verb) {
	for _, verb := range verbs {
		for range 4 {
			if b.attempt(func() bool { return b.addVerb(verb) }) {
				return
			}
		}
	}
}

// fill adds operations up to the length, the last of them for persistence.
func (b *builder) fill() {
	for b.remaining() > 1 {
		b.step()
	}
	b.persist()
}

// step adds an operation, after those that it needs.
func (b *builder) step() {
	syncNow := b.focus.eager && len(b.ops) > 0 && b.ops[len(b.ops)-1].Modifies() && b.chance(60)
	if !syncNow && !b.wantsPersistence() || b.remaining() == 2 && b.chance(75) {
		if len(b.focus.actions) > 0 && b.chance(b.focus.actionPercent) && b.retry(b.anyAction) {
			return
		}
		if b.chance(b.focus.ioctlPercent) && b.retry(b.anyIoctl) || len(b.focus.verbs) > 0 && b.retry(b.anyVerb) {
			return
		}
	}
	b.persist()
}

// retry attempts step until it succeeds, or seems unable to.
func (b *builder) retry(step func() bool) bool {
	for range proposals {
		if b.attempt(step) {
			return true
		}
	}
	return false
}

func (b *builder) anyIoctl() bool {
	b.depth = 0
	if !b.addIoctl(pickWeighted(b.random, b.focus.ioctls), "") {
		return false
	}
	// Otherwise the work that the call leaves is done after the last operation, and no later one meets its result.
	if b.may(workload.Settle) && b.remaining() > 1 && b.chance(25) {
		b.add(workload.Op{Verb: workload.Settle}) // which does nothing while a handle is open
	}
	return true
}

func (b *builder) anyVerb() bool { return b.addVerb(pickWeighted(b.random, b.focus.verbs)) }

// persist adds a persistence operation. Its loop ends, since one of sync, fsync and fdatasync is in use
// and the root can be synced.
func (b *builder) persist() {
	verbs := slices.DeleteFunc(b.persistences(), func(w weighted[workload.Verb]) bool { return !b.may(w.value) })
	for i, w := range verbs {
		if b.from.uses[string(w.value)] == wanted {
			verbs[i].weight *= 20
		}
	}
	for done := false; !done; {
		done = b.addVerb(pickWeighted(b.random, verbs))
	}
}

func (b *builder) addVerb(verb workload.Verb) bool {
	op, ok := b.propose(verb)
	if !ok {
		return false
	}
	b.bias(&op)
	w := b.tree()
	idle := verb == workload.Truncate && op.Length == w.inodes[w.subject(op)].size.likely
	return (!idle || b.chance(10)) && b.addAllowed(op)
}

// addAllowed adds op if the user's list allows its verb and it is expected to succeed.
func (b *builder) addAllowed(op workload.Op) bool {
	return b.may(op.Verb) && b.avoidsLocks(op) && b.add(op)
}

// avoidsLocks is false for nearly every operation on a file that an ioctl may have locked. The lock
// is only a guess, but a failure that the model did not expect makes later operations fail too.
func (b *builder) avoidsLocks(op workload.Op) bool {
	return !b.tree().mayRefuse(op) || b.from.mayUnlock(op) || b.chance(2)
}

// bias sometimes replaces the arguments that draft.propose chose with ones that find bugs more often.
func (b *builder) bias(op *workload.Op) {
	w := b.tree()
	switch op.Verb {
	case workload.Fsync, workload.Fdatasync:
		h := b.openHandle()
		switch last := b.recent(); {
		case h != "" && b.chance(30), h != "" && !w.named(w.handles[h]) && b.chance(60):
			op.Path, op.Handle = "", h
		case last.Dest != "" && b.chance(30):
			op.Path, op.Handle = parent(pick(b.random, last.Dest, last.Dest, last.Path)), ""
		}
	case workload.Mkdir:
		if b.chance(25) {
			op.Path = b.newDirectoryName(b.existing(directory))
		}
	case workload.Link, workload.Linkfd, workload.Rename:
		if last := b.recent(); last.Verb == workload.Mkdir && b.chance(60) {
			op.Dest = child(last.Path, op.Dest)
		}
	case workload.Unlink:
		if last := b.recent(); last.Verb == workload.Link && b.chance(50) {
			op.Path = last.Path
		}
	case workload.Truncate:
		if b.chance(30) {
			op.Length = 0
		}
	case workload.Write, workload.Swrite, workload.Dwrite, workload.Append, workload.Falloc:
		if b.focus.large && b.chance(50) {
			op.Offset, op.Length = op.Offset*largeScale, op.Length*largeScale
		}
	}
}

func (b *builder) newDirectoryName(in workload.Path) workload.Path {
	return child(in, pick[workload.Path](b.random, "A", "B", "C"))
}
