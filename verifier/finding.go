// Package verifier recovers a crash state in a guest, and judges the result.
//
// Recover runs the spec's steps and reports what is wrong with the state's
// structure, whenever the power may have failed. An Oracle, which is pure, then
// holds the recovered tree against the workload's history and promises at one
// moment. docs/oracle.md says what each checks.
package verifier

import (
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
)

// Kind is the class of a finding.
type Kind string

// The kinds of finding.
const (
	Unmountable    Kind = "unmountable"
	Checker        Kind = "checker"
	LostName       Kind = "lost-name"
	NameComeBack   Kind = "name-come-back"
	LostData       Kind = "lost-data"
	ForeignData    Kind = "foreign-data"
	WrongAttribute Kind = "wrong-attribute"
	BrokenRename   Kind = "broken-rename"
	Unwritable     Kind = "unwritable"
	KernelReport   Kind = "kernel-report"
	Hang           Kind = "hang"
	NoValidState   Kind = "no-valid-state" // only from JudgeStrictly
	CheckFailed    Kind = "check-failed"   // the user's own, of a program's files
)

// UnflushedSync titles whatever comes of a lost write that sync did not flush, where the spec knows of that.
const UnflushedSync = "sync returns before its last writes are flushed"

// Finding is one thing that is wrong.
type Finding struct {
	Level specs.Level
	Kind  Kind
	// Title has no paths, addresses or counts, so that one cause keeps one title.
	Title string
	Path  string

	Expected, Found string
	// PromisedAt is the time at which the broken promise was made, which is the
	// number of its operation counted from 1, or 0. Source says who makes such promises.
	PromisedAt int
	Source     string
	// Missing is how many of a program's bytes are lost. Of the states with one title, the report shows that with the most.
	Missing int64
	// Words are the kernel's or the checker's own.
	Words []string
	// Claim is nil for what no look at the tree shows, and where no simple test tells right from wrong.
	Claim *Claim
}

// Stopped is the error of a guest whose kernel panicked or hung. It is the
// one error that the kernel under test is to blame for; Explain makes it a finding.
type Stopped struct {
	Hung   bool
	During string
}

func (s *Stopped) Error() string {
	if s.Hung {
		return "the guest hung during " + s.During
	}
	return "the guest's kernel died during " + s.During
}

// Explain returns the finding for a guest that stopped, given its last log lines.
func (s *Stopped) Explain(log []string, profile *specs.Profile) Finding {
	finding := Finding{Level: specs.Bug, Kind: Hang, Title: "hang during " + s.During, Words: excerpt(log)}
	if s.Hung {
		// The lines before the trace only tell of the interrupt that asked for it.
		finding.Words = excerpt(log[max(slices.IndexFunc(log, func(line string) bool { return strings.HasPrefix(line, "RIP:") }), 0):])
		return finding
	}
	for _, report := range KernelReports(log, profile) {
		if !strings.HasPrefix(report.Title, errorLinePrefix) {
			return report
		}
	}
	finding.Kind, finding.Title = KernelReport, "the kernel died without a report during "+s.During
	return finding
}

// excerpt bounds the lines that a finding quotes.
func excerpt(lines []string) []string {
	const most = 80
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], "…")
}
