// Package jlang reads j-lang, the text in which ACE hands workloads to CrashMonkey, and
// translates its steps into the operations of a .pcw workload. docs/ace.md is the reference.
package jlang

import "github.com/powercut/powercut/workload"

// Verb is the first word of a step.
type Verb string

// The verbs of j-lang.
const (
	Open        Verb = "open"
	Opendir     Verb = "opendir"
	Close       Verb = "close"
	Mkdir       Verb = "mkdir"
	Rmdir       Verb = "rmdir"
	Mknod       Verb = "mknod"
	Unlink      Verb = "unlink"
	Remove      Verb = "remove"
	Link        Verb = "link"
	Symlink     Verb = "symlink"
	Rename      Verb = "rename"
	Write       Verb = "write"
	Dwrite      Verb = "dwrite"
	Mmapwrite   Verb = "mmapwrite"
	Falloc      Verb = "falloc"
	Truncate    Verb = "truncate"
	Fsetxattr   Verb = "fsetxattr"
	Removexattr Verb = "removexattr"
	Fsync       Verb = "fsync"
	Fdatasync   Verb = "fdatasync"
	Sync        Verb = "sync"
	Checkpoint  Verb = "checkpoint"
	None        Verb = "none"
)

// Step is one line of j-lang, with its names resolved. A field that its verb does not take is zero.
type Step struct {
	Line int // becomes the Line of its operations
	Verb Verb
	// Path also stands for the descriptor that was last opened by that name.
	Path, Dest     workload.Path
	Mode           workload.FallocMode
	Offset, Length int64 // may be negative, as ACE writes them
}
