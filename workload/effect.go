package workload

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// Effect is what an operation does when it succeeds. The parser, the valid states, the generator's model,
// the minimiser and triage read it, so that none of them lists verbs. The zero value does nothing.
type Effect struct {
	// Path and Dest say what becomes of the names Op.Path and Op.Dest.
	Path, Dest NameChange
	// Exclusive says that the operation fails if Dest exists.
	Exclusive bool
	// OnDirectory says that the name which it removes must be that of a directory.
	OnDirectory bool
	// Makes is the type of the inode that it may create. The inode has no name if neither name changes.
	Makes FileType
	Rdev  uint64 // of the device node that it makes

	// OnFile says that it works on a descriptor: that of Op.Handle, or of Op.Path opened with Flags.
	OnFile bool
	Flags  int  // as for open(2)
	Mapped bool // it goes through a shared mapping
	// Submit says how a write reaches the kernel, and WriteFlags are as for pwritev2(2).
	Submit     Submission
	WriteFlags int

	Data      DataChange
	Attribute AttributeChange
	Handle    HandleChange
	Mount     MountChange

	// Persists is what it promises to have made durable. If Ranged, the only data
	// that the promise covers is the Op.Length bytes from Op.Offset on.
	Persists Persistence
	Ranged   bool

	// FromSpec marks an ioctl or a command. Op.Call says what it does, and every other field here is zero.
	FromSpec bool

	// Simpler is a verb that the minimiser tries in its place, with the same arguments.
	Simpler Verb
	// Role and CountsAs say how triage lists the verb in the cause of a finding.
	Role     Role
	CountsAs Verb // empty if it counts as itself
}

// NameChange is what an operation does to one of its paths.
type NameChange uint8

// The changes to a name.
const (
	Kept            NameChange = iota
	Created                    // it leads to a new inode
	OpenedOrCreated            // it leads to a new inode if it was missing, as with O_CREAT
	Removed
	GetsSource // it leads to the inode that Op.Path or Op.Handle had
	GetsDest   // it leads to the inode that Op.Dest had
)

// FileType is the S_IFMT bits of a mode.
type FileType uint32

// The types of file.
const (
	RegularFile  FileType = syscall.S_IFREG
	Directory    FileType = syscall.S_IFDIR
	SymbolicLink FileType = syscall.S_IFLNK
	FIFO         FileType = syscall.S_IFIFO
	Socket       FileType = syscall.S_IFSOCK
	CharDevice   FileType = syscall.S_IFCHR
	BlockDevice  FileType = syscall.S_IFBLK
)

// IsDevice reports whether opening a file of the type would reach a driver.
func (t FileType) IsDevice() bool { return t == CharDevice || t == BlockDevice }

// Submission is the interface through which a write is made.
type Submission uint8

// The interfaces.
const (
	BySystemCall Submission = iota
	ByIOUring
	ByAIO
)

// DataChange is what an operation does to the size and contents of a file.
type DataChange uint8

// The changes to data.
const (
	KeepsData  DataChange = iota
	Overwrites            // Op.Length bytes of Op.Pattern at Op.Offset
	Appends               // Op.Length bytes of Op.Pattern at the end
	Resizes               // to Op.Length
	Fallocates            // as Op.Falloc says
	Copies                // from its file at Op.Offset to Op.Dest at Op.DestOffset
)

// AttributeChange is the attribute of its file that an operation sets.
type AttributeChange uint8

// The changes to attributes.
const (
	KeepsAttributes AttributeChange = iota
	SetsMode
	SetsOwner
	SetsTimes
	SetsXattr
	RemovesXattr
)

// HandleChange is what an operation does to Op.Handle.
type HandleChange uint8

// The changes to a handle.
const (
	KeepsHandle HandleChange = iota
	OpensHandle
	ClosesHandle
)

// MountChange is what an operation does to the mounted file system as a whole.
type MountChange uint8

// The changes to a mount.
const (
	KeepsMount MountChange = iota
	Freezes
	Thaws
	DropsCaches
	AwaitsBackground
	Remounts
	Reconfigures // in place, with Op.Options
	Crashes      // the power fails, and the next mount recovers
)

// Persistence is how much an operation makes durable.
type Persistence uint8

// The extents of a promise.
const (
	PersistsNothing Persistence = iota
	PersistsData                // the data and size of its file
	PersistsInode               // the data, size and other attributes of its file
	PersistsAll
)

// Role is how much a verb tells about the cause of a finding.
type Role uint8

// The roles.
const (
	Ingredient Role = iota // it tells one bug from another
	Basic                  // nearly every workload has one: a plain write or a persistence operation
	Setup                  // it only prepares for other operations
)

// Moves reports whether the operation is a kind of rename: its inode leaves Op.Path for Op.Dest.
// If both are links to one inode, it changes nothing: see rename(2).
func (e Effect) Moves() bool { return e.Dest == GetsSource && e.Path != Kept }

// Unlinks reports whether the operation can take a name from an inode without giving it another.
func (e Effect) Unlinks() bool {
	if e.Moves() {
		return !e.Exclusive && e.Path != GetsDest
	}
	return e.Path == Removed
}

// MakesUnnamed reports whether the operation creates an inode with no name, as O_TMPFILE does.
func (e Effect) MakesUnnamed() bool { return e.Makes != 0 && e.Path == Kept && e.Dest == Kept }

// WritesPattern reports whether the operation writes the bytes of Op.Pattern.
func (e Effect) WritesPattern() bool { return e.Data == Overwrites || e.Data == Appends }

// Untorn reports whether the operation is a write with RWF_ATOMIC.
func (e Effect) Untorn() bool { return e.WriteFlags&unix.RWF_ATOMIC != 0 }

// NeedsClosedHandles reports whether no handle may be open. An open file
// makes an unmount fail, and can keep background work from ever starting.
func (e Effect) NeedsClosedHandles() bool { return e.Mount == Remounts || e.Mount == AwaitsBackground }

// Modifies reports whether the operation can change the tree. It holds for
// open, which may create, and for every ioctl.
func (o Op) Modifies() bool {
	e := o.Effect()
	changesNames := e.Path != Kept || e.Dest != Kept || e.Makes != 0
	return e.FromSpec || changesNames || e.Data != KeepsData || e.Attribute != KeepsAttributes
}

// Atomic reports whether the operation makes or begins a change that is to be all there or not at all.
func (o Op) Atomic() bool { return o.Effect().Untorn() || o.Call != nil && o.Call.AtomicBy != "" }
