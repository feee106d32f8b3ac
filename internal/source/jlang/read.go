package jlang

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/internal/base/textfile"
	"github.com/powercut/powercut/workload"
)

const (
	// maxText is the limit for a file, as for a .pcw file.
	maxText = 1 << 20
	// maxSteps bounds the translator's work, which grows with the square of the steps.
	maxSteps = 5000
)

type section string

const (
	define  section = "define"
	declare section = "declare"
	setup   section = "setup"
	run     section = "run"
	j2      section = "j2-lang" // the first line of ACE's other format
)

var (
	fileName = regexp.MustCompile(`^j2?-lang\d+$`)
	errJ2    = errors.New("this is j2-lang, ACE's template for xfstests, which has no persistence operations; " +
		"have ACE write j-lang (-t crashmonkey), or use powercut ace")
)

// Named reports whether the file has a name that ACE gives.
func Named(path string) bool { return fileName.MatchString(filepath.Base(path)) }

// Detect reports whether the text has the headings of j-lang or j2-lang. In a .pcw file they would be comments.
func Detect(text []byte) bool {
	var headings []section
	lines, _ := split(text) // what cannot be decoded has no headings
	for _, words := range lines {
		if s, ok := heading(words); ok && len(words) <= 2 {
			headings = append(headings, s)
		} else if len(words) > 0 && !ok && len(headings) == 0 {
			return false
		}
	}
	return slices.Contains(headings, j2) || slices.Contains(headings, define) && slices.Contains(headings, run)
}

// split returns the words of each line.
func split(text []byte) ([][]string, error) {
	decoded, err := textfile.Decode(text)
	if err != nil {
		return nil, err
	}
	var lines [][]string
	for line := range strings.Lines(decoded) {
		lines = append(lines, strings.Fields(line))
	}
	return lines, nil
}

// heading returns the last word of a line that starts with "#".
func heading(words []string) (section, bool) {
	if len(words) == 0 || !strings.HasPrefix(words[0], "#") {
		return "", false
	}
	return section(strings.ToLower(strings.TrimPrefix(words[len(words)-1], "#"))), true
}

// Parse reads j-lang text. Each operation has the line of the step that it came from.
// name is for messages. Every error is a *workload.Error.
func Parse(name string, text []byte) (*workload.Workload, error) {
	if len(text) > maxText {
		return nil, &workload.Error{File: name, Cause: errors.New("the file is larger than the limit of 1 MiB")}
	}
	lines, err := split(text)
	if err != nil {
		return nil, &workload.Error{File: name, Cause: err}
	}
	r := reader{paths: map[string]workload.Path{}}
	r.out.Reset()
	for i, words := range lines {
		if err := r.readLine(i+1, words); err != nil {
			return nil, &workload.Error{File: name, Line: i + 1, Cause: err}
		}
	}
	if r.section != run || len(r.out.Ops()) == r.setupOps {
		cause := errors.New(`the workload has no operations under "# run"`)
		return nil, &workload.Error{File: name, Line: max(len(lines), 1), Cause: cause}
	}
	w := &workload.Workload{Name: name, Ops: r.out.Ops()}
	// The limits of .pcw hold, so that a finding's workload.pcw can be read back.
	if _, err := workload.Parse(name, []byte(w.String()), nil); err != nil {
		if at, ok := errors.AsType[*workload.Error](err); ok && at.Line > 0 {
			at.Line = w.Ops[at.Line-1].Line
		}
		return nil, err
	}
	return w, nil
}

type reader struct {
	section  section
	paths    map[string]workload.Path // by the name that steps use
	steps    int
	setupOps int
	out      Translator
}

func (r *reader) readLine(line int, words []string) error {
	if slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, "\x00") }) {
		return errors.New("the line holds a NUL byte; j-lang is UTF-8 text, or UTF-16 with a byte-order mark")
	}
	if s, ok := heading(words); ok {
		return r.enter(line, s)
	}
	switch {
	case len(words) == 0 || r.section == declare:
		return nil
	case r.section == "":
		return errors.New(`j-lang starts with "# define"`)
	case r.section == define:
		return r.define(words)
	}
	if r.steps++; r.steps > maxSteps {
		return fmt.Errorf("the workload has more than the limit of %d steps", maxSteps)
	}
	step, err := r.step(words)
	if err != nil {
		return err
	}
	step.Line = line
	return r.out.Add(step)
}

func (r *reader) enter(line int, s section) error {
	order := []section{define, declare, setup, run}
	switch at := slices.Index(order, s); {
	case s == j2:
		return errJ2
	case at < 0:
		return fmt.Errorf("%.40q is not one of the sections %v; j-lang has no comments", s, order)
	case at <= slices.Index(order, r.section):
		return fmt.Errorf("%s cannot follow %s; the order of the sections is %v", s, r.section, order)
	}
	if r.section = s; s == run && r.steps > 0 {
		r.out.remount(line)
		r.setupOps = len(r.out.Ops())
	}
	return nil
}

func (r *reader) define(words []string) error {
	if len(words) > 1 {
		return fmt.Errorf(`%.40q is not one path; steps belong under "# run"`, strings.Join(words, " "))
	}
	// ACE calls the root test.
	name, path := strings.ReplaceAll(words[0], "/", ""), workload.Path(".")
	if words[0] != "test" {
		var err error
		if path, _, err = workload.Word("./" + words[0]).File(); err != nil {
			return err
		}
	}
	if other, ok := r.paths[name]; ok && other != path {
		return fmt.Errorf("%.40q and %.40q would both be called %.40q", other, path, name)
	}
	r.paths[name] = path
	return nil
}

// arguments returns what follows a verb, as messages spell it.
func arguments(verb Verb) (string, bool) {
	switch verb {
	case Sync, None:
		return "", true
	case Checkpoint:
		return "LAST", true
	case Close, Rmdir, Unlink, Remove, Fsetxattr, Removexattr, Fsync, Fdatasync:
		return "NAME", true
	case Mkdir, Opendir:
		return "NAME PERMISSIONS", true
	case Open:
		return "NAME FLAGS PERMISSIONS", true
	case Mknod:
		return "NAME TYPE DEVICE", true
	case Link, Symlink, Rename:
		return "NAME NEW", true
	case Write, Dwrite, Mmapwrite:
		return "NAME OFFSET LENGTH", true
	case Falloc:
		return "NAME MODE OFFSET LENGTH", true
	case Truncate:
		return "NAME LENGTH", true
	}
	return "", false
}

func (r *reader) step(words []string) (Step, error) {
	s := Step{Verb: Verb(strings.ToLower(words[0]))}
	usage, ok := arguments(s.Verb)
	if !ok {
		return s, fmt.Errorf("%.40q is not a verb of j-lang", words[0])
	}
	want := strings.Fields(usage)
	if len(words)-1 != len(want) {
		return s, fmt.Errorf("%s has %d arguments, and must be %q",
			s.Verb, len(words)-1, strings.TrimSpace(string(s.Verb)+" "+usage))
	}
	for i, argument := range want {
		if err := r.argument(&s, argument, words[i+1]); err != nil {
			return s, fmt.Errorf("%s %s: %.60q %w", s.Verb, argument, words[i+1], err)
		}
	}
	return s, nil
}

// argument reads one word into s. Its error continues a sentence that starts with the word.
// TYPE and DEVICE are not read, since every special file becomes a FIFO.
func (r *reader) argument(s *Step, argument, word string) (err error) {
	switch argument {
	case "NAME":
		s.Path, err = r.path(word)
	case "NEW":
		s.Dest, err = r.path(word)
	case "OFFSET":
		s.Offset, err = number(word)
	case "LENGTH":
		s.Length, err = number(word)
	case "LAST":
		_, err = number(word)
	case "MODE":
		s.Mode, err = fallocMode(word)
	case "FLAGS":
		if sortedFlags(word) != "O_CREAT|O_RDWR" {
			return errors.New("is not O_RDWR|O_CREAT, the only flags that ACE writes")
		}
	case "PERMISSIONS":
		if _, err := strconv.ParseUint(word, 8, 12); err != nil {
			return errors.New("is not an octal mode such as 0777")
		}
	}
	return err
}

func (r *reader) path(name string) (workload.Path, error) {
	path, ok := r.paths[name]
	if !ok {
		return "", errors.New(`is not a path under "# define" with its slashes left out`)
	}
	return path, nil
}

func number(word string) (int64, error) {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil {
		return 0, errors.New("is not a decimal number of at most 63 bits")
	}
	return n, nil
}

func sortedFlags(word string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(strings.ToUpper(word), "|")), "|")
}

func fallocMode(word string) (workload.FallocMode, error) {
	switch sortedFlags(word) {
	case "0":
		return workload.Alloc, nil
	case "FALLOC_FL_KEEP_SIZE":
		return workload.Keep, nil
	case "FALLOC_FL_ZERO_RANGE":
		return workload.Zero, nil
	case "FALLOC_FL_KEEP_SIZE|FALLOC_FL_ZERO_RANGE":
		return workload.ZeroKeep, nil
	case "FALLOC_FL_KEEP_SIZE|FALLOC_FL_PUNCH_HOLE":
		return workload.Punch, nil
	}
	return "", errors.New("is not 0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_ZERO_RANGE with or without it, " +
		"or FALLOC_FL_PUNCH_HOLE with it")
}
