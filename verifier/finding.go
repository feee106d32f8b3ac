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

// SlowCheck titles a user's check that runs past its time limit.
const SlowCheck = "the check does not end after a power failure"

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
	// Complaint tells apart the failures of a user's check, which have one title.
	Complaint string
	// Words are the kernel's or the checker's own.
	Words []string
	// Claim is nil for what no look at the tree shows, and where no simple test tells right from wrong.
	Claim *Claim
}

// KernelFailed says whether f is a hang, an oops, a warning or the like, rather than a fault of what is on the disk.
func (f Finding) KernelFailed() bool {
	return f.Kind == Hang || f.Kind == KernelReport && !strings.HasPrefix(f.Title, errorLinePrefix)
}

// Stalled says whether f only tells that time has passed, as it also does when the host stalls.
func (f Finding) Stalled() bool {
	return f.Kind == Hang || f.Kind == KernelReport && watchdogTitle.MatchString(f.Title)
}

// Stopped is the error of a guest whose kernel panicked or hung. It is the
// one error that the kernel under test is to blame for; Findings says what for.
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

// Findings returns what a guest's last log lines report, and then that it hung or died, unless a report says so.
func (s *Stopped) Findings(log []string, profile *specs.Profile) []Finding {
	if !s.Hung {
		findings := KernelReports(log, profile)
		if slices.ContainsFunc(findings, Finding.KernelFailed) {
			return findings
		}
		title := "the kernel died without a report during " + s.During
		return append(findings, Finding{Level: specs.Bug, Kind: KernelReport, Title: title, Words: excerpt(log)})
	}
	// The panic that the host's NMI asks for is no report, and what a watchdog says is this same hang.
	before, trace := log, log[max(len(log)-mostWords, 0):]
	if nmi := slices.IndexFunc(log, nmiLine.MatchString); nmi >= 0 {
		before, trace = log[:nmi], log[nmi:]
		place := slices.IndexFunc(trace, func(line string) bool { return strings.HasPrefix(line, "RIP:") })
		trace = trace[max(place, 0):]
	}
	findings := slices.DeleteFunc(KernelReports(before, profile), Finding.Stalled)
	hang := Finding{Level: specs.Bug, Kind: Hang, Title: "hang during " + s.During, Words: excerpt(trace)}
	return append(findings, hang)
}

// mostWords is how many lines a finding quotes.
const mostWords = 80

// excerpt bounds the lines that a finding quotes.
func excerpt(lines []string) []string {
	if len(lines) <= mostWords {
		return lines
	}
	return append(lines[:mostWords:mostWords], "…")
}

// Same says whether two findings have one symptom.
func (f Finding) Same(g Finding) bool {
	return f.Level == g.Level && f.Kind == g.Kind && f.Title == g.Title && f.Complaint == g.Complaint
}

// Index returns that of the finding with the symptom of f, or -1.
func Index(findings []Finding, f Finding) int { return slices.IndexFunc(findings, f.Same) }

// CheckTimedOut says whether a user's check has run past its time limit.
func (f Finding) CheckTimedOut() bool { return f.Title == SlowCheck }
