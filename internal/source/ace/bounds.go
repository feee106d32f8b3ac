// Package ace enumerates the workloads within the bounds of ACE, the generator of the
// CrashMonkey paper (OSDI 2018). docs/ace.md is the reference.
package ace

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

// Creat is ACE's name for an open that is an operation of its own. Its other operations are named as in j-lang.
const Creat jlang.Verb = "creat"

// Range says where in a file an operation acts.
type Range string

// The ranges.
const (
	Append Range = "append"
	Start  Range = "start"
	Across Range = "across" // the end of the file; not for dwrite and mmapwrite
	End    Range = "end"
)

// Group names one of the paper's three sets of seq-3 workloads. No workload is in two of them.
type Group string

// The groups.
const (
	Data     Group = "data"
	Metadata Group = "metadata"
	Nested   Group = "nested"
)

// MaxSeq is the largest number of operations in a workload.
const MaxSeq = 3

// Bounds says which workloads there are. The order within a list does not matter, and every
// item must be in the same list of Widest, but for Sizes.
type Bounds struct {
	Seq    int   // from 1 to MaxSeq
	Group  Group // may be empty
	Ops    []jlang.Verb
	Files  []workload.Path // what operations act on
	Others []workload.Path // the new names of link and rename, which those and unlink also act on
	Nested bool            // adds A/C, A/C/foo to Files, and A/C/bar to Others
	Modes  []workload.FallocMode
	Ranges []Range
	Sizes  []int64 // for truncate
	// Persist lists what can follow an operation. None never follows the last.
	Persist []jlang.Verb
}

// Widest lists all that bounds can choose from.
func Widest() Bounds {
	b := Paper(MaxSeq, "")
	b.Ops = append(b.Ops, jlang.Symlink, jlang.Mknod)
	b.Files, b.Others = files.paths(), files.paths()
	b.Ranges = append(b.Ranges, End)
	b.Persist = []jlang.Verb{jlang.Fsync, jlang.Fdatasync, jlang.Sync, jlang.None}
	return b
}

// Paper returns the bounds of ACE as its paper published it. group may be empty.
func Paper(seq int, group Group) Bounds {
	b := Bounds{
		Seq: seq, Group: group, Nested: group == Nested,
		Ops: []jlang.Verb{
			Creat, jlang.Mkdir, jlang.Falloc, jlang.Write, jlang.Dwrite, jlang.Mmapwrite, jlang.Link, jlang.Unlink,
			jlang.Remove, jlang.Rename, jlang.Fsetxattr, jlang.Removexattr, jlang.Truncate, jlang.Fdatasync,
		},
		Files:   []workload.Path{foo.path(), aFoo.path()},
		Others:  []workload.Path{bar.path(), aBar.path()},
		Modes:   []workload.FallocMode{workload.Zero, workload.ZeroKeep, workload.Punch, workload.Keep, workload.Alloc},
		Ranges:  []Range{Append, Start, Across},
		Sizes:   []int64{2500},
		Persist: []jlang.Verb{jlang.Fsync, jlang.Sync, jlang.None},
	}
	switch group {
	case Data:
		b.Ops = []jlang.Verb{jlang.Falloc, jlang.Write, jlang.Dwrite, jlang.Mmapwrite}
		b.Files = []workload.Path{aFoo.path()} // as in ACE's script for this set
	case Metadata:
		b.Ops = []jlang.Verb{jlang.Write, jlang.Link, jlang.Unlink, jlang.Rename}
	case Nested:
		b.Ops = []jlang.Verb{jlang.Link, jlang.Rename}
	}
	return b
}

// canonical gives bounds that mean the same one spelling, and so one order of workloads.
func (b Bounds) canonical() Bounds {
	widest := Widest()
	first, second := namesOf(b.Files), namesOf(b.Others)
	if b.Nested {
		first, second = first|acFoo.set(), second|acBar.set()
	}
	b.Files, b.Others = first.paths(), second.paths()
	b.Ops, b.Modes = among(widest.Ops, b.Ops), among(widest.Modes, b.Modes)
	b.Ranges, b.Persist = among(widest.Ranges, b.Ranges), among(widest.Persist, b.Persist)
	b.Sizes = slices.Compact(slices.Sorted(slices.Values(b.Sizes)))
	return b
}

func among[T comparable](all, chosen []T) []T {
	return slices.DeleteFunc(all, func(item T) bool { return !slices.Contains(chosen, item) })
}

// label starts the names of the workloads.
func (b Bounds) label() string {
	if b.Group == "" {
		return fmt.Sprint("seq", b.Seq)
	}
	return fmt.Sprint("seq", b.Seq, "-", b.Group)
}

func (b Bounds) describe() string {
	return fmt.Sprintf(
		"%s ops=%v files=%v other-files=%v nested=%v falloc-modes=%v ranges=%v truncate-to=%v persist=%v",
		b.label(), b.Ops, b.Files, b.Others, b.Nested, b.Modes, b.Ranges, b.Sizes, b.Persist)
}
