package pattern

import (
	"path"
	"slices"

	"github.com/powercut/powercut/workload"
)

// Trace knows which inodes each operation of a workload has used, and which of them a finding is about.
type Trace struct {
	ops  []workload.Op
	uses []use
	// subjects are the inodes that have had the finding's path, and parents the directories above them.
	subjects, parents map[*inode]bool
}

// Follow traces operations, of which those that may fail are taken to have failed.
// subject is the path of a finding, and may be empty.
func Follow(ops []workload.Op, subject string) Trace {
	t := Trace{ops, make([]use, len(ops)), map[*inode]bool{}, map[*inode]bool{}}
	ns := newNamespace()
	for i, op := range ops {
		if op.MayFail {
			continue
		}
		t.uses[i] = ns.apply(op)
		if op.Effect().Path == workload.Removed && string(op.Path) == subject { // an ioctl may have made it
			t.subjects[t.uses[i].file] = true
		}
		if way := ns.find(subject); way != nil {
			t.subjects[way[len(way)-1]] = true
			mark(t.parents, way[:len(way)-1])
		}
	}
	for _, u := range t.uses {
		if anyIn(t.subjects, u.inodes()) {
			mark(t.parents, u.dirs)
		}
	}
	return t
}

func mark(set map[*inode]bool, inodes []*inode) {
	for _, n := range inodes {
		set[n] = true
	}
}

func anyIn(set map[*inode]bool, inodes []*inode) bool {
	return slices.ContainsFunc(inodes, func(n *inode) bool { return set[n] })
}

// Related returns the operations that the finding is likely to need: those on the whole file system, on its inodes
// and on those of the last operation, and what these need in turn. With calls, every ioctl is among them.
func (t Trace) Related(calls bool) (related []workload.Op) {
	needed := map[*inode]bool{}
	for i, u := range t.uses {
		if anyIn(t.subjects, u.inodes()) || i == len(t.uses)-1 || calls && t.ops[i].Call != nil {
			mark(needed, slices.Concat(u.inodes(), u.dirs))
		}
	}
	keep := make([]bool, len(t.ops))
	for size := -1; size != len(needed); {
		size = len(needed)
		for i, u := range t.uses {
			keep[i] = t.concerns(i, needed, calls)
			if keep[i] {
				mark(needed, slices.Concat(u.inodes(), u.dirs))
			}
		}
	}
	for i, op := range t.ops {
		if keep[i] {
			related = append(related, op)
		}
	}
	return related
}

// concerns says whether the operation with an index belongs with some inodes.
func (t Trace) concerns(i int, inodes map[*inode]bool, calls bool) bool {
	op, used := t.ops[i], t.uses[i].inodes()
	switch {
	case op.MayFail:
		return false
	case op.Verb == workload.Fill:
		return true
	case op.Call != nil:
		return calls || anyIn(t.subjects, used) || op.Call.Syncs || i == len(t.ops)-1
	}
	return len(used) == 0 || anyIn(inodes, used)
}

// Namer gives an operation's verb, or the name of its ioctl.
type Namer func(workload.Op) string

// Steps returns the pattern of the workload.
func (t Trace) Steps(name Namer) (all Steps) {
	for i := range t.ops {
		all = append(all, t.stepsOf(i, name)...)
	}
	return slices.Compact(all)
}

// Without returns the operations that are none of some steps. Each may fail, since it may have needed one of those.
func (t Trace) Without(steps Steps, name Namer) (rest []workload.Op) {
	for i, op := range t.ops {
		if !slices.ContainsFunc(t.stepsOf(i, name), steps.allows) {
			op.MayFail = true
			rest = append(rest, op)
		}
	}
	return rest
}

// stepsOf returns none for an operation that only prepares others, and two for one that also syncs.
func (t Trace) stepsOf(i int, name Namer) Steps {
	op, u := t.ops[i], t.uses[i]
	e := op.Effect()
	switch {
	case op.MayFail || e.Role == workload.Setup:
		return nil
	case op.Call != nil && op.Call.Syncs:
		return Steps{{Ioctl: name(op)}, {Verb: workload.Sync}}
	case op.Call != nil:
		return Steps{{Ioctl: name(op), Thread: op.Thread}}
	}
	step := Step{Verb: op.Verb, Falloc: op.Falloc, Options: op.Options, On: t.relation(u), Thread: op.Thread}
	if e.Dest == workload.GetsSource {
		step.Across = op.Path != "" && path.Dir(string(op.Path)) != path.Dir(string(op.Dest))
		step.Replaces = u.dest != nil
	}
	step.Into = e.Data == workload.Copies && t.subjects[u.dest]
	if !e.WritesPattern() || e.Persists == workload.PersistsNothing {
		return Steps{step}
	}
	if step.Verb = e.CountsAs; step.Verb == "" {
		step.Verb = e.Simpler
	}
	return Steps{step, {Verb: workload.Fsync, On: step.On}}
}

func (t Trace) relation(u use) Relation {
	switch {
	case len(t.subjects) == 0 || u.file == nil:
		return ""
	case anyIn(t.subjects, u.inodes()):
		return Self
	case t.parents[u.file]:
		return Parent
	}
	return Other
}
