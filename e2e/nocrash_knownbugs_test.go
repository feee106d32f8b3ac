//go:build knownbugs

package e2e

import (
	"path/filepath"
	"testing"
)

func TestKnownBugsLossWithNoCrash(t *testing.T) {
	kernel := packages[len(packages)-1].name
	w := shipped(t, "found/f2fs-compressed-tail-zeroed")
	f := run(t, 1, w, "--kernel", kernel, "--confirm", "1").find(t, "lost-data")
	report := contents(t, filepath.Join(f.Dir, "report.txt"))
	wantText(t, report, "with no crash", "the 2712 bytes at offsets 12288 to 14999")
}
