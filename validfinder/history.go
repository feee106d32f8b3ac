// Package validfinder finds the valid states of a workload, and what each of its
// persistence operations promised.
//
// The states come from the real file system, not from a model. The workload is
// split into subsequences that each end with one modifying operation, and is run
// again with a sync and a clean unmount after each. What changed in between is
// kept as a History, whose size is linear in the workload's.
//
// If a file system lost data with no crash, the loss would become part of the valid states.
// Check therefore compares each step of a History with what its operation is defined to do.
package validfinder

import (
	"syscall"

	"github.com/opencontainers/go-digest"

	"github.com/powercut/powercut/tree"
)

// History is the tree before a workload and what each operation did to it.
// Time t is the moment when t operations have returned, so Steps[t-1] leads to it.
type History struct {
	Initial *tree.Tree
	Steps   []Step
}

// Step is what one operation did.
type Step struct {
	Errno   syscall.Errno
	Reached int64 // as in Result
	// Touched lists the inodes that the operation named, as Result.Touched does.
	// Another run of the workload lists the same inodes under its own IDs.
	Touched []tree.ID
	// Paths, Arguments and Caseless are Result's Names, Arguments and Caseless.
	Paths     []Name
	Arguments []tree.ID
	Caseless  bool
	// Walked says that the whole tree was read after the operation. The step then also has
	// whatever changed unseen since the walk before.
	Walked bool

	Names  []Name // the entries that changed
	Inodes []Change
	// Gradual says that the operation may be seen half done, at any size between the old and the new.
	Gradual bool
	// Shifts says that the operation moves the data of Touched[0] from ShiftFrom on.
	Shifts    bool
	ShiftFrom int64
	// Partial says that each block that the operation changed may have been a hole on the way.
	Partial bool
	// Stepwise says that the inodes which the operation made have had other names and contents on the way.
	Stepwise bool
	// Provisional lists the files whose latest data would be discarded if they were closed now.
	Provisional []tree.ID
	// Staged lists those of them that an atomic call has begun, and that only buffered writes have changed since.
	Staged []tree.ID
	// AtomicBy is that of an ioctl which has succeeded. Untorn says that a write with RWF_ATOMIC has.
	AtomicBy string
	Untorn   bool
	// Undefined lists the files that may hold any data from this operation on.
	Undefined []tree.ID
	// Stamping says what the operation can do to times. Stamps is nil except in a history from WithStamps.
	Stamping Stamping
	Stamps   []Stamp
	// Doubts has the data whose writeback may have failed. Only AfterFailures sets it.
	Doubts []Doubt

	Promise Promise
	// Valid is the digest of the tree after a sync and a clean unmount here, where the workload was split here.
	Valid digest.Digest
}

// Opened lists the operation's subject, which may be empty, and then its Arguments.
func (s *Step) Opened() []tree.ID {
	if len(s.Touched) == 0 {
		return nil
	}
	return append([]tree.ID{s.Touched[0]}, s.Arguments...)
}

// Name is a directory entry. With no Inode, it is one that does not exist.
type Name struct {
	Dir   tree.ID
	Name  string
	Inode tree.ID
}

// Change is an inode's new attributes, and those of its blocks that changed.
type Change struct {
	Inode tree.ID
	tree.Attributes
	Blocks   []tree.Block
	Reserved []tree.Range // what fallocate has reserved past the end
}

// Scope is how much a persistence operation covers.
type Scope uint8

// The scopes. What a file system adds to them is in its spec.
const (
	Nothing    Scope = iota
	Everything       // sync, freeze, unmount
	Inode            // fsync, O_SYNC: data, size and the other attributes
	Data             // fdatasync, msync, RWF_DSYNC: data and size
	Effects          // a durable ioctl: whatever it changed
)

// Promise is what an operation had made durable when it returned.
type Promise struct {
	Scope Scope
	Inode tree.ID     // for Inode and Data
	Range *tree.Range // if not nil, the only data that is covered
	// Written says that the operation has itself written all of Range.
	Written bool
}
