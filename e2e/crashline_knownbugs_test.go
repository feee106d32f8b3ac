//go:build knownbugs

package e2e

import (
	"path/filepath"
	"testing"
)

func TestKnownBugsStaleTail(t *testing.T) {
	w, kernel := shipped(t, "report-f2fs-stale-tail-after-truncate"), packages[2].name
	f := run(t, 1, w, "--kernel", kernel, "--budget=1", "--confirm=1").find(t, "lost-data")
	wantText(t, contents(t, filepath.Join(f.Dir, "report.txt")), "after recovery", "the 16 bytes at offsets 4080 to 4095")
	source := contents(t, filepath.Join(f.Dir, "repro.c"))
	program := compiled(t, "repro", source)
	wantText(t, newBench(t, kernel, "f2fs", "mkfs.f2fs", program).follow(source, program), "exit 1\n")

	run(t, 1, w, "--kernel=7.3.8", "--budget=1", "--confirm=1").find(t, "lost-data")
	run(t, 0, w, "--kernel=7.3.8", "--budget=1", "--mount-opts=fsync_mode=strict")
}
