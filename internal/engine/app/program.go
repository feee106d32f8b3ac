// Package app describes a real program under test, and judges what a power failure leaves of its files. It needs no VM.
//
// A History follows each name through the versions that it has while the program runs, and judges a recovered
// Disk by them. Package c3 has an oracle that only counts bytes. docs/programs.md gives the rules of both.
package app

import (
	"path/filepath"
	"time"

	"github.com/powercut/powercut/internal/base/shell"
)

// The defaults for a program.
const (
	Timeout = time.Minute // leaves room for one whose files come over 9p, under emulation
	Budget  = 40          // for each run
)

// Program is what the user asks to have tested, as it was typed.
type Program struct {
	Args []string
	// Setup and Check are shell commands, and may be empty.
	Setup, Check string
	// Dir is the user's current folder, which is not the program's.
	Dir    string
	Oracle Oracle
	// Limit is how long the program, its Setup or its Check may run.
	Limit time.Duration
}

// Oracle names how a program with no Check is judged, and how its second run is amplified.
type Oracle string

// The oracles.
const (
	ByFiles Oracle = "files" // by a History
	ByC3    Oracle = "c3"
)

// Name is the program's, without its folder.
func (p Program) Name() string { return filepath.Base(p.Args[0]) }

// String gives the program and its arguments as a shell would take them.
func (p Program) String() string { return shell.Join(p.Args...) }
