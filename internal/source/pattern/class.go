package pattern

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// A Class says whether an operation is of some kind. settled is true if a later one, before the last, syncs everything.
type Class func(op workload.Op, settled bool) bool

// Classes returns kinds of operation that a workload can often do without as a whole, the likeliest first.
func Classes() []Class {
	data := func(op workload.Op, _ bool) bool {
		e := op.Effect()
		return e.Data != workload.KeepsData || e.Attribute != workload.KeepsAttributes || op.Verb == workload.Read
	}
	syncs := func(op workload.Op, settled bool) bool {
		e := op.Effect()
		return e.OnFile && e.Role == workload.Basic && !op.Modifies() || settled && e.Mount != workload.KeepsMount ||
			settled && e.Persists == workload.PersistsAll
	}
	return []Class{
		func(op workload.Op, settled bool) bool { return settled && (data(op, settled) || syncs(op, settled)) },
		data,
		syncs,
		func(op workload.Op, _ bool) bool { return op.Call != nil },
	}
}

// Drop returns ops without those of the class, and without those that may fail.
// The last operation stays, and so does each that makes a name.
func (c Class) Drop(ops []workload.Op) (rest []workload.Op) {
	lastSync := -1
	for i, op := range ops[:max(len(ops)-1, 0)] {
		if e := op.Effect(); e.Persists == workload.PersistsAll && e.Mount != workload.Freezes && !op.MayFail {
			lastSync = i
		}
	}
	uses := Follow(ops, "").uses
	for i, op := range ops {
		if i == len(ops)-1 || uses[i].creates || !op.MayFail && !c(op, i < lastSync) {
			rest = append(rest, op)
		}
	}
	return slices.Clip(rest)
}
