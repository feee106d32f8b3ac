// Package tree holds a directory tree as a value, with its SHA-256 digest and its differences from another.
package tree

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// ID identifies an inode across mounts of one disk, and is not reused when the
// inode's number is. It is opaque. The empty ID stands for no inode.
type ID string

// Type is the kind of an inode, as a report spells it.
type Type string

// The types of inode.
const (
	File      Type = "file"
	Directory Type = "directory"
	Symlink   Type = "symbolic link"
	Special   Type = "special file"
)

// Tree is what a walk of a mounted file system found.
type Tree struct {
	Root   ID
	Inodes map[ID]*Inode
	Faults []Fault // what the walk could not read
}

// Attributes are an inode's properties other than its contents. Times are left out, since they
// differ from run to run, and so is the size of a directory, which no file system promises.
type Attributes struct {
	Type     Type
	Mode     uint32 // st_mode
	UID, GID uint32
	Size     int64 // of a File
	Target   string
	Rdev     uint64 // st_rdev of a device node
	Xattrs   map[string]string
	States   map[string]uint64 // what only an ioctl shows, by the spec's names; zeros are left out
	Global   map[string]string // of the root: the states of the whole file system, by item; empty ones are left out
}

// IsWhiteout says whether the inode is the character device 0:0, which RENAME_WHITEOUT leaves behind.
func (a Attributes) IsWhiteout() bool { return a.Mode&syscall.S_IFMT == syscall.S_IFCHR && a.Rdev == 0 }

// DeviceNumber spells an Rdev as MAJOR:MINOR.
func DeviceNumber(rdev uint64) string { return fmt.Sprint(unix.Major(rdev), ":", unix.Minor(rdev)) }

// Inode is one file, directory or other object, under however many names.
type Inode struct {
	Attributes
	Links   uint32
	Entries map[string]ID
	Blocks  []Block // ascending; holes and blocks of zeros are left out

	// The rest differs from run to run, and is no part of the digest.
	Modified Time
	Number   uint64
	Reserved []Range  // allocated past the end, ascending
	Plain    []Extent // data that lies on the disk just as it reads
}

// Range is the bytes from Start up to End.
type Range struct{ Start, End int64 }

// Extent maps Count blocks of a file to blocks of the disk.
type Extent struct{ File, Disk, Count int64 }

// Fault is a system call that the file system refused.
type Fault struct {
	Call  string
	Path  string
	Errno syscall.Errno
	// Ending takes the place of Errno where a program stands for the call: "zpool exits with 1".
	Ending string
}

// Reason says why the call failed.
func (f Fault) Reason() string { return cmp.Or(f.Ending, f.Errno.Error()) }

// Names yields the root as ".", then every name below it, parents first and
// siblings in order. A directory with two names is entered only once.
func (t *Tree) Names() iter.Seq2[string, ID] {
	return func(yield func(string, ID) bool) {
		entered := map[ID]bool{}
		var visit func(name string, id ID) bool
		visit = func(name string, id ID) bool {
			if !yield(name, id) {
				return false
			}
			entries := t.Inodes[id].Entries
			if len(entries) == 0 || entered[id] {
				return true
			}
			entered[id] = true
			for _, child := range slices.Sorted(maps.Keys(entries)) {
				if !visit(path.Join(name, child), entries[child]) {
					return false
				}
			}
			return true
		}
		visit(".", t.Root)
	}
}
