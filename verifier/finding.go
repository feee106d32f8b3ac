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

// Finding is one thing that is wrong.
type Finding struct {
	Symptom
	Path string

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

// bug returns a finding of the level Bug.
func bug(s Symptom) Finding {
	s.Level = specs.Bug
	return Finding{Symptom: s}
}

// quoting returns f with the first lines of a log as its words.
func (f Finding) quoting(lines []string) Finding {
	f.Words = excerpt(lines)
	return f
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
		return append(findings, bug(Symptom{Code: KernelDied, Detail: s.During}).quoting(log))
	}
	// The panic that the host's NMI asks for is no report, and what a watchdog says is this same hang.
	before, trace := log, log[max(len(log)-mostWords, 0):]
	if nmi := slices.IndexFunc(log, nmiLine.MatchString); nmi >= 0 {
		before, trace = log[:nmi], log[nmi:]
		place := slices.IndexFunc(trace, func(line string) bool { return strings.HasPrefix(line, "RIP:") })
		trace = trace[max(place, 0):]
	}
	findings := slices.DeleteFunc(KernelReports(before, profile), Finding.Stalled)
	return append(findings, bug(Symptom{Code: GuestHung, Detail: s.During}).quoting(trace))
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

// Index returns that of the finding with the symptom of f, or -1.
func Index(findings []Finding, f Finding) int {
	return slices.IndexFunc(findings, func(g Finding) bool { return g.Symptom == f.Symptom })
}
