package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

func hang() verifier.Finding {
	return verifier.Finding{Level: specs.Bug, Kind: verifier.Hang, Title: "hang during mount"}
}

func oops() verifier.Finding {
	return verifier.Finding{Level: specs.Bug, Kind: verifier.KernelReport, Title: "kernel BUG in f"}
}

func errorLine() verifier.Finding {
	return verifier.Finding{Level: specs.Bug, Kind: verifier.KernelReport, Title: "the kernel logs: bad inode"}
}

type fakeSource struct{ damaged, bootsOnly bool }

func (s *fakeSource) restores() bool       { return !s.bootsOnly }
func (s *fakeSource) generation() int64    { return 0 }
func (s *fakeSource) sound(int64) bool     { return !s.damaged }
func (s *fakeSource) stopRestoring(string) { s.bootsOnly = true }

func newFailureCheck(source *fakeSource) *failureCheck {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return &failureCheck{source: source, log: log}
}

// playRuns answers each run of a trial with the next letter:
// a hang, an oops, an error line, an operation that fails, or nothing.
func playRuns(t *testing.T, runs string) func() ([]verifier.Finding, error) {
	t.Helper()
	t.Cleanup(func() {
		if runs != "" {
			t.Errorf("the runs %q were not asked for", runs)
		}
	})
	return func() ([]verifier.Finding, error) {
		if runs == "" {
			t.Fatal("one run too many")
		}
		letter := runs[0]
		runs = runs[1:]
		if letter == 'f' {
			return nil, InputError{errors.New("write fails")}
		}
		return map[byte][]verifier.Finding{'h': {hang()}, 'o': {oops()}, 'e': {errorLine()}}[letter], nil
	}
}

func TestFailuresAreConfirmedInABootedGuest(t *testing.T) {
	for _, test := range []struct {
		name          string
		source        fakeSource
		runs, origins string
		want          string
		bootsOnly     bool
	}{
		{"clean", fakeSource{}, "-", "r", "", false},
		{"the file system's own error", fakeSource{}, "e", "r", "bug kernel-report", false},
		{"a hang", fakeSource{}, "hh", "rb", "bug hang", false},
		{"an oops", fakeSource{}, "oo", "rb", "bug kernel-report", false},
		{"a stall of the host", fakeSource{}, "h--", "rbf", "advisory hang 0/2", false},
		{"a rare oops", fakeSource{}, "o-o--", "rbfbf", "bug kernel-report 1/4", false},
		{"a race that a second boot shows", fakeSource{}, "o-oo", "rbfb", "bug kernel-report", false},
		{"an oops and then a hang", fakeSource{}, "oh", "rb", "bug hang, bug kernel-report 0/1", false},
		{"a hang from a damaged saved guest", fakeSource{damaged: true}, "h-", "rb", "", false},
		{"an oops from a damaged saved guest", fakeSource{damaged: true}, "o-", "rb", "", false},
		{"only when restored", fakeSource{}, "o-o-o-", "rbfbfb", "", true},
		{"with no saved guest", fakeSource{bootsOnly: true}, "h-", "rb", "advisory hang 0/1", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			next, origins := playRuns(t, test.runs), ""
			checked, err := newFailureCheck(&test.source).run(func(from origin) ([]verifier.Finding, error) {
				origins += map[origin]string{reused: "r", fresh: "f", booted: "b"}[from]
				return next()
			})
			var parts []string
			for _, f := range checked.findings {
				parts = append(parts, fmt.Sprintf("%s %s", f.Level, f.Kind))
			}
			for _, f := range checked.unrepeated {
				parts = append(parts, fmt.Sprintf("%s %s %d/%d", f.Level, f.Kind, f.Reproduced, f.Reruns))
			}
			got := strings.Join(parts, ", ")
			if err != nil || got != test.want || origins != test.origins || test.source.bootsOnly != test.bootsOnly {
				t.Errorf("got %q and %v, on the guests %q, with %+v; want %+v", got, err, origins, test.source, test)
			}
		})
	}
}

func TestRunsWithNoCrash(t *testing.T) {
	for _, test := range []struct {
		name, runs string
		findings   []int // of each call
		advisories int
	}{
		{"a confirmed oops needs no second boot, but a hang does", "ooo" + "hhhh", []int{1, 1, 1, 1}, 0},
		{"hangs that do not repeat are one advisory", "h--h--", []int{0, 0}, 1},
		{"an oops is not lost to an operation that fails", "off", []int{1}, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, next := &Session{failures: newFailureCheck(&fakeSource{}), stalls: &stallList{}}, playRuns(t, test.runs)
			try := func(context.Context, lender) ([]verifier.Finding, error) { return next() }
			for _, want := range test.findings {
				findings, err := s.unlessStalled(t.Context(), try)
				if err != nil || len(findings) != want {
					t.Errorf("got %v, %v; want %d findings", findings, err, want)
				}
			}
			var result Result
			s.stalls.addTo(&result)
			if len(result.Findings) != test.advisories || result.Failed() {
				t.Errorf("the result has %+v, want %d advisories", result.Findings, test.advisories)
			}
		})
	}
}
