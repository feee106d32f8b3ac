//go:build knownbugs

package e2e

import (
	"path/filepath"
	"testing"
)

// TestKnownBugsReplay replays a bug that was fixed between two kernels.
func TestKnownBugsReplay(t *testing.T) {
	broken, fixed := packages[0].name, packages[1].name
	f := run(t, 1, shipped(t, "xfstests-generic-789"), "--fs", "btrfs", "--kernel", broken).find(t, "wrong-attribute")
	wantText(t, contents(t, filepath.Join(f.Dir, "xfstests/test")), "_flakey_drop_and_remount")
	wantText(t, contents(t, filepath.Join(f.Dir, "repro.c")), "truncate")
	command(t, "replay", f.Dir).expect(t, 1)
	command(t, "replay", f.Dir, "--kernel", fixed, "--bisect").expect(t, 0)
}
