package validfinder

import (
	"maps"
	"slices"
	"syscall"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// files follows what no walk shows: which files are open, and whose data an ioctl has made provisional or undefined.
type files struct {
	handles     map[workload.Handle]tree.ID
	provisional map[tree.ID]bool
	staged      map[tree.ID]bool // see Step.Staged
	undefined   map[tree.ID]bool
}

func newFiles() *files {
	return &files{map[workload.Handle]tree.ID{}, map[tree.ID]bool{}, map[tree.ID]bool{}, map[tree.ID]bool{}}
}

// follow completes the step of an operation. It says whether the operation,
// by closing a file, discarded its provisional data.
func (f *files) follow(op workload.Op, result Result, step *Step) (discarded bool) {
	step.Undefined = f.undefine(op, result)
	f.stage(op, result, step)
	switch {
	case result.Errno != 0:
	case op.Effect().Handle == workload.OpensHandle:
		f.handles[op.Handle] = result.Subject
	case op.Effect().Handle == workload.ClosesHandle:
		delete(f.handles, op.Handle)
	case op.Call != nil && op.Call.Begins:
		f.provisional[result.Subject] = true
	case op.Call != nil && op.Call.Ends:
		delete(f.provisional, result.Subject)
	}
	for _, id := range slices.Sorted(maps.Keys(f.provisional)) {
		if slices.Contains(slices.Collect(maps.Values(f.handles)), id) {
			step.Provisional = append(step.Provisional, id)
		} else {
			delete(f.provisional, id)
			discarded = true
		}
	}
	maps.DeleteFunc(f.staged, func(id tree.ID, _ bool) bool { return !f.provisional[id] })
	step.Staged = slices.Sorted(maps.Keys(f.staged))
	if f.provisional[step.Promise.Inode] {
		step.Promise = Promise{}
	}
	return discarded
}

// stage notes the beginning of an atomic change. It gives up on one whose file is changed by anything but a buffered
// write, which may bypass it, or by a call that fails, which may have ended it.
func (f *files) stage(op workload.Op, result Result, step *Step) {
	e, succeeded := op.Effect(), result.Errno == 0
	if e.FromSpec && succeeded {
		step.AtomicBy = op.Call.AtomicBy
	}
	buffered := e.WritesPattern() && !e.Mapped && e.Flags&syscall.O_DIRECT == 0
	switch {
	case step.AtomicBy != "" && op.Call.Begins && !f.provisional[result.Subject]:
		f.staged[result.Subject] = true
	case succeeded && (buffered || e.FromSpec && (op.Call.Begins || op.Call.Ends)):
	case e.FromSpec || e.Data != workload.KeepsData:
		delete(f.staged, result.Subject)
		for _, id := range result.Arguments {
			delete(f.staged, id)
		}
	}
}

// undefine returns the files whose data the operation leaves undefined: those that its spec names, and
// those that it may have given such data. A call that fails may have done part of its work.
func (f *files) undefine(op workload.Op, result Result) []tree.ID {
	ids := slices.Clone(result.Undefined)
	switch {
	case op.Effect().Data == workload.Copies:
		if len(result.Arguments) > 0 && f.undefined[result.Arguments[0]] {
			ids = append(ids, result.Subject)
		}
	case op.Call != nil:
		if op.Call.Undefines && result.Errno == 0 {
			ids = append(ids, result.Subject)
		}
		for i, id := range result.Arguments {
			if op.Call.Files[i].Undefined {
				ids = append(ids, id)
			} else if f.undefined[id] || f.undefined[result.Subject] {
				ids = append(ids, id, result.Subject)
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id tree.ID) bool { return id == "" })
	for _, id := range ids {
		f.undefined[id] = true
	}
	return ids
}

// defined returns t without the data that is undefined.
func (f *files) defined(t *tree.Tree) *tree.Tree {
	part := *t
	part.Inodes = maps.Clone(t.Inodes)
	for id := range f.undefined {
		if n := t.Inodes[id]; n != nil {
			emptied := *n
			emptied.Blocks, part.Inodes[id] = nil, &emptied
		}
	}
	return &part
}
