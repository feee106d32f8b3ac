package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

func hang() verifier.Finding {
	return verifier.Finding{Symptom: verifier.Symptom{Level: specs.Bug, Code: verifier.GuestHung, Detail: "mount"}}
}

func oops() verifier.Finding {
	return verifier.Finding{Symptom: verifier.Symptom{Level: specs.Bug, Code: verifier.KernelOops, Detail: "kernel BUG in f"}}
}

func errorLine() verifier.Finding {
	return verifier.Finding{Symptom: verifier.Symptom{Level: specs.Bug, Code: verifier.KernelLogsError, Detail: "bad inode"}}
}

// A fakeLauncher knows of a saved guest, and has no machines.
type fakeLauncher struct {
	pool.Launcher
	damaged, bootsOnly bool
}

func (l *fakeLauncher) Restores() bool       { return !l.bootsOnly }
func (l *fakeLauncher) Generation() int64    { return 0 }
func (l *fakeLauncher) Sound(int64) bool     { return !l.damaged }
func (l *fakeLauncher) StopRestoring(string) { l.bootsOnly = true }

// Start fails with the letter of the origin that was asked for.
func (l *fakeLauncher) Start(_ context.Context, from pool.Origin, _ pool.Shape) (pool.Machine, error) {
	return nil, errors.New(map[pool.Origin]string{pool.Reused: "r", pool.Fresh: "f", pool.Booted: "b"}[from])
}

func newGuests(launcher *fakeLauncher) *Guests {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return ForJob(pool.New(launcher, 1, log))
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
			return nil, usage.Wrap(errors.New("write fails"))
		}
		return map[byte][]verifier.Finding{'h': {hang()}, 'o': {oops()}, 'e': {errorLine()}}[letter], nil
	}
}

func TestFailuresAreConfirmedInABootedGuest(t *testing.T) {
	for _, test := range []struct {
		name          string
		source        fakeLauncher
		runs, origins string
		want          string
		bootsOnly     bool
	}{
		{"clean", fakeLauncher{}, "-", "r", "", false},
		{"the file system's own error", fakeLauncher{}, "e", "r", "bug kernel-report", false},
		{"a hang", fakeLauncher{}, "hh", "rb", "bug hang", false},
		{"an oops", fakeLauncher{}, "oo", "rb", "bug kernel-report", false},
		{"a stall of the host", fakeLauncher{}, "h--", "rbf", "advisory hang 0/2", false},
		{"a rare oops", fakeLauncher{}, "o-o--", "rbfbf", "bug kernel-report 1/4", false},
		{"a race that a second boot shows", fakeLauncher{}, "o-oo", "rbfb", "bug kernel-report", false},
		{"an oops and then a hang", fakeLauncher{}, "oh", "rb", "bug hang, bug kernel-report 0/1", false},
		{"a hang from a damaged saved guest", fakeLauncher{damaged: true}, "h-", "rb", "", false},
		{"an oops from a damaged saved guest", fakeLauncher{damaged: true}, "o-", "rb", "", false},
		{"only when restored", fakeLauncher{}, "o-o-o-", "rbfbfb", "", true},
		{"with no saved guest", fakeLauncher{bootsOnly: true}, "h-", "rb", "advisory hang 0/1", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			next, origins := playRuns(t, test.runs), ""
			checked, err := newGuests(&test.source).checkFailures(t.Context(), nil, func(ctx context.Context, lend Lender) ([]verifier.Finding, error) {
				origins += lend(ctx, nil).Error()
				return next()
			})
			var parts []string
			for _, f := range checked.findings {
				parts = append(parts, fmt.Sprintf("%s %s", f.Level, f.Kind()))
			}
			for _, f := range checked.unrepeated {
				parts = append(parts, fmt.Sprintf("%s %s %d/%d", f.Level, f.Kind(), f.Reproduced, f.Reruns))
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
		{"hangs that do not repeat are advisories", "h--h--", []int{0, 0}, 2},
		{"an oops is not lost to an operation that fails", "off", []int{1}, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, next := newGuests(&fakeLauncher{}), playRuns(t, test.runs)
			try := func(context.Context, Lender) ([]verifier.Finding, error) { return next() }
			for _, want := range test.findings {
				findings, err := s.WithoutCrash(t.Context(), nil, try)
				if err != nil || len(findings) != want {
					t.Errorf("got %v, %v; want %d findings", findings, err, want)
				}
			}
			if stalls := s.Stalls(); len(stalls) != test.advisories || len(stalls) > 0 && stalls[0].Level != specs.Advisory {
				t.Errorf("the stalls are %+v, want %d advisories", stalls, test.advisories)
			}
		})
	}
}
