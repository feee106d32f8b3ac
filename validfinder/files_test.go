package validfinder

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

func TestUndefinedDataFollowsCopies(t *testing.T) {
	f := newFiles()
	ioctl := func(undefined bool) workload.Op {
		return workload.Op{Verb: workload.Ioctl, Call: &workload.Call{Files: []workload.FileArg{{Undefined: undefined}}}}
	}
	for i, c := range []struct {
		op     workload.Op
		result Result
		want   []tree.ID
	}{
		{ioctl(false), Result{Subject: "a", Arguments: []tree.ID{"b"}}, nil},
		{ioctl(true), Result{Subject: "a", Arguments: []tree.ID{"b"}}, []tree.ID{"b"}},
		{workload.Op{Verb: workload.Copy}, Result{Subject: "c", Arguments: []tree.ID{"a"}}, nil},
		{workload.Op{Verb: workload.Copy}, Result{Subject: "c", Arguments: []tree.ID{"b"}}, []tree.ID{"c"}},
		{ioctl(false), Result{Subject: "d", Arguments: []tree.ID{"c"}}, []tree.ID{"c", "d"}},
	} {
		var step Step
		if f.follow(c.op, c.result, &step); !slices.Equal(step.Undefined, c.want) {
			t.Errorf("step %d leaves %v undefined, want %v", i, step.Undefined, c.want)
		}
	}
	full := &tree.Tree{Inodes: map[tree.ID]*tree.Inode{"a": {Blocks: make([]tree.Block, 1)}, "b": {Blocks: make([]tree.Block, 1)}}}
	if part := f.defined(full); part.Inodes["a"].Blocks == nil || part.Inodes["b"].Blocks != nil || full.Inodes["b"].Blocks == nil {
		t.Error("want a copy of the tree without the data of b")
	}
}
