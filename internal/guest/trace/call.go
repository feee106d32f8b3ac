// Package trace is what the agent reports of a real program: its system calls, and the contents of its files.
package trace

// FileID numbers the files and folders of one run from 1, in the order in which they are first seen.
type FileID int

// Sighting says that a name leads to something new.
type Sighting struct {
	Path string
	File FileID // 0 if the name is gone
	Content
	// Extends says that the file starts with all that it had when it was last seen.
	Extends bool
	// Sources are the files that were read by whoever wrote to this one, directly or through pipes and other files.
	Sources []FileID
	// Target is the name on the disk that a symbolic link leads to, if there is one.
	Target string
}

// Effect is why a system call matters.
type Effect uint8

// The effects. A call that fails has none.
const (
	NoEffect  Effect = iota
	Opens            // for reading
	Appends          // opens for writing at the end
	Updates          // opens for writing at any offset
	Truncates        // also by opening
	Writes           // to a file's data or attributes, or by means that are not traced, such as a mapping
	Names            // changes a folder
	Closes           // the last descriptor that could write to a file
	Prints
	SyncsFile  // or folder
	SyncsWrite // writes, and makes just those bytes durable
	SyncsRange // makes durable some bytes that the trace does not tell
	SyncsAll
	Exits // with 0
)

// Syncs says whether a call with the effect makes anything durable.
func (e Effect) Syncs() bool { return SyncsFile <= e && e <= SyncsAll }

// Changes says whether a call with the effect can change the disk.
func (e Effect) Changes() bool { return Updates <= e && e <= Names || e == SyncsWrite }

// Call is a system call that has returned. Calls are numbered from 1.
type Call struct {
	Text   string
	Effect Effect
	Paths  []string // those of its arguments that lie on the disk
	// Began is the step at which it was entered. A sync covers what had been seen by then.
	Began Step
	// Injected says that powercut made it, and not the program. It then promises the program nothing.
	Injected bool
}

// Step counts the times at which a running program was stopped, so it orders the entries and returns of all its calls.
type Step int
