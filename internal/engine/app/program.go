// Package app describes a real program under test, and judges what a power failure leaves of its files. It needs no VM.
//
// A History follows each name through the versions that it has while the program runs, and judges a recovered
// Disk by them. Package c3 has an oracle that only counts bytes. docs/programs.md gives the rules of both.
package app

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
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

// Executable returns the file to run.
// A relative path that leads nowhere from Dir stays as it is, since Setup may make it.
func (p Program) Executable() (string, error) {
	name := p.Args[0]
	if p.inDir(name) {
		name = filepath.Join(p.Dir, name)
	} else if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return name, nil
	}
	path, err := exec.LookPath(name)
	if failure, ok := errors.AsType[*exec.Error](err); ok && !errors.Is(err, exec.ErrDot) {
		return "", fmt.Errorf("cannot run %s: %w", shell.Quote(p.Args[0]), failure.Err)
	}
	return filepath.Abs(path)
}

var firstWord = regexp.MustCompile(`^\s*([^\s;&|<>()'"$=\\` + "`" + `]+)(?:$|[\s;&|<>])`)

// Script returns a shell command so that it works from another folder,
// if it starts with a relative path to a file in Dir.
func (p Program) Script(command string) string {
	if m := firstWord.FindStringSubmatch(command); m != nil && p.inDir(m[1]) {
		return shell.Quote(p.Dir) + "/" + strings.TrimLeft(command, " \t\r\n\f")
	}
	return command
}

func (p Program) inDir(path string) bool { return strings.Contains(path, "/") && p.has(path) }

func (p Program) has(path string) bool {
	info, err := os.Stat(filepath.Join(p.Dir, path))
	return err == nil && info.Mode().IsRegular() && !filepath.IsAbs(path)
}

// Hint explains a likely cause of a failure: one of a command's later words names a file that is only in Dir.
func (p Program) Hint(words []string) string {
	for i, word := range words {
		if p.has(word) && (i > 0 || !p.inDir(word)) {
			file := shell.Quote(filepath.Join(p.Dir, word))
			return fmt.Sprintf("It runs in the file system under test, not in your current folder. "+
				"There your file is %s, and read-only.\nTo test it, copy it in: --setup %s", file, shell.Quote("cp "+file+" ."))
		}
	}
	return ""
}
