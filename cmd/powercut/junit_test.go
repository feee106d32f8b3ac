package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/report/junit"
	"github.com/powercut/powercut/specs"
)

func TestJUnitOutcomesFollowTheExitCodes(t *testing.T) {
	with := func(level specs.Level) *report.Verdict {
		return &report.Verdict{Findings: []report.Finding{{Level: level}}}
	}
	for i, row := range []struct {
		line report.Line
		want junit.Outcome
	}{
		{report.Line{Verdict: &report.Verdict{}}, junit.Passed},
		{report.Line{Verdict: with(specs.Advisory)}, junit.Passed},
		{report.Line{Verdict: with(specs.Convention)}, junit.Failure},
		{report.Line{Verdict: with(specs.Bug), Error: "lost a guest"}, junit.Error},
		{report.Line{Verdict: &report.Verdict{Disagreements: []string{"x"}}}, junit.Error},
		{report.Line{Skipped: "no such ioctl"}, junit.Skipped},
	} {
		if got := junitCase(row.line, "").Outcome; got != row.want {
			t.Errorf("row %d: got %q, want %q", i, got, row.want)
		}
	}
}

func TestAnInterruptedRunLeavesAJUnitFileThatDoesNotPass(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	j := junitFile{path: filepath.Join(t.TempDir(), "out.xml")}
	ended := j.during(ctx, "ext4", func() error {
		j.add(report.Line{Workload: "a.pcw", Verdict: &report.Verdict{}}, "")
		interrupt()
		return ctx.Err()
	})
	text, err := os.ReadFile(j.path)
	if ended == nil || err != nil || !strings.Contains(string(text), `tests="2" failures="0" errors="1"`) || !strings.HasSuffix(string(text), "</testsuites>\n") {
		t.Errorf("got %v, %v and:\n%s", ended, err, text)
	}
}
