package verifier_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/powercut/powercut/verifier"
)

const ownFsyncs = "write f# 0 100;fsync f#"

// judging returns a function that builds the oracle for count rounds of operations, and judges their last tree.
func judging(t testing.TB, round string, count int) func() {
	var lines []string
	for i := range count {
		lines = append(lines, strings.Split(strings.ReplaceAll(round, "#", strconv.Itoa(i)), ";")...)
	}
	r, profile := newTrial(t, lines), profileFor(t, "ext4")
	last := r.states[len(r.states)-1].tree()
	return func() {
		if findings := r.oracle(profile).Judge(last, verifier.Moment{Done: len(lines), Started: len(lines)}); len(findings) > 0 {
			t.Fatal(findings[0])
		}
	}
}

func allocatedBy(f func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestJudgingAllocatesLinearly(t *testing.T) {
	for _, round := range []string{
		ownFsyncs,
		"creat f#;fsync .",
		"creat f#;sync",
		"write tmp 0 100;fsync tmp;rename tmp f;fsync .",
		"creat f;link f l#;fsync f",
	} {
		// Ten times the work may take twice its share, for maps and slices that have just grown.
		if small, large := allocatedBy(judging(t, round, 150)), allocatedBy(judging(t, round, 1500)); large > 20*small {
			t.Errorf("%s: %.0f bytes for 150 rounds, but %.0f for 1,500", round, small, large)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, files := range []int{500, 5000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			judge := judging(b, ownFsyncs, files)
			b.ReportAllocs()
			for b.Loop() {
				judge()
			}
		})
	}
}
