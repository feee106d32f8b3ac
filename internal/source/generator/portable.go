package generator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/workload"
)

const (
	defaultOps = 20
	maxOps     = 10_000
	// attempts bounds the search for one operation, since Without may leave none possible.
	attempts = 500
)

// Options shapes a workload. The zero value gives 20 operations of any kind.
type Options struct {
	Ops           int             // below 1 means 20; above 10,000 means 10,000
	Without       []workload.Verb // leaving out freeze or thaw leaves out both
	WithoutFalloc []workload.FallocMode
}

// Generate returns a workload of o.Ops operations for an empty file system, the
// last of them a persistence operation. It depends on nothing but its arguments.
//
// An operation is written with "?" unless it succeeds on ext4, XFS, btrfs and
// F2FS, whichever of the earlier "?" lines failed. Recorded measurements name
// workloads by their seeds, so the output for a seed must not change.
//
// Without overrides both the length and the ending: the workload stops early if
// no allowed operation can run. If none ever could, it is a lone sync.
func Generate(random *rand.Rand, o Options) *workload.Workload {
	o.Ops = min(cmp.Or(max(o.Ops, 0), defaultOps), maxOps)
	g := draft{random: random, options: o, model: model{newTree()}}
	for len(g.ops) < o.Ops {
		first, second := changes(specOnly), g.persistences()
		if g.wantsPersistence() {
			first, second = second, first
		}
		if !g.addOneOf(first) && !g.addOneOf(second) {
			break
		}
	}
	if len(g.ops) == 0 {
		g.ops = []workload.Op{{Verb: workload.Sync}}
	}
	text := (&workload.Workload{Ops: g.ops}).String()
	w, err := workload.Parse("generated.pcw", []byte(text), nil)
	if err != nil {
		panic(fmt.Sprintf("generated a workload that does not parse: %v\n%s", err, text))
	}
	return w
}

// A draft is a workload in the making, with the tree that it leaves.
type draft struct {
	random  *rand.Rand
	options Options
	model   model
	ops     []workload.Op
}

func (g *draft) remaining() int { return g.options.Ops - len(g.ops) }

// wantsPersistence holds for about a quarter of the operations, most often after a risky one.
func (g *draft) wantsPersistence() bool {
	if g.remaining() == 1 {
		return true
	}
	if len(g.ops) == 0 {
		return false
	}
	switch last := g.ops[len(g.ops)-1]; {
	case rowOf(last.Verb).is(bugProne):
		return g.chance(42)
	case last.Verb == workload.Sync || last.Verb == workload.Thaw || last.Verb == workload.Remount:
		return false
	case persists(last):
		return g.chance(10)
	}
	return g.chance(22)
}

// addOneOf appends an operation with one of the verbs, and reports whether it found one.
func (g *draft) addOneOf(verbs []weighted[workload.Verb]) bool {
	for range attempts {
		op, ok := g.propose(pickWeighted(g.random, verbs))
		if !ok || !g.allows(op) {
			continue
		}
		next, prediction := g.model.after(op)
		if !next.withinLimits() || prediction == unlikely && !g.keepsFailing(op) {
			continue
		}
		op.MayFail = prediction != certain
		g.model, g.ops = next, append(g.ops, op)
		if op.Verb == workload.Freeze {
			g.ops = append(g.ops, workload.Op{Verb: workload.Thaw})
		}
		return true
	}
	return false
}

func (g *draft) allows(op workload.Op) bool {
	without := g.options.Without
	if op.Verb == workload.Freeze && (g.remaining() < 3 || slices.Contains(without, workload.Thaw)) {
		return false
	}
	if op.Verb == workload.Falloc && slices.Contains(g.options.WithoutFalloc, op.Falloc) {
		return false
	}
	return !slices.Contains(without, op.Verb)
}

// keepsFailing lets a few operations through that should fail, so that error paths run too.
func (g *draft) keepsFailing(op workload.Op) bool {
	return (op.Verb == workload.Rmdir || op.Verb == workload.Rename) && g.chance(4)
}
