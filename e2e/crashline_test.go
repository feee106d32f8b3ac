package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// The only promise follows the crash line, so only the second crash can break it.
func TestCrashLine(t *testing.T) {
	t.Parallel()
	w := written(t, "creat gone;crash;unlink gone;write a 0 4k;fsync a")
	flags := []string{"--fs=btrfs", "--budget=2", "--confirm=1"}
	run(t, 0, w, flags...)
	f := run(t, 1, w, append(flags, "--mount-opts=nobarrier")...).Findings[0]
	wantText(t, contents(t, filepath.Join(f.Dir, "report.txt")), "line 2 cuts the power after line 1")
	wantText(t, contents(t, filepath.Join(f.Dir, "finding.json")), `"earlier_crashes":[{"line":2,"image":"crash-1.qcow2"`)
	_, err := os.Stat(filepath.Join(f.Dir, "crash-1.qcow2"))
	check(t, err)
	page := filepath.Join(t.TempDir(), "page.html")
	command(t, "replay", f.Dir, "--jobs=1", "--html", page).expect(t, 1)
	wantText(t, contents(t, page), "the mount that recovers")
}

func TestOtherMountOptions(t *testing.T) {
	t.Parallel()
	flags := []string{"--budget=3", "--confirm=0"}
	for _, verb := range []string{"remount", "reconfigure"} {
		run(t, 1, written(t, verb+" nobarrier;write a 0 4k;fsync a"), append(flags, "--fs=btrfs")...)
	}
	// Under this option fsync sends no flush, and the spec withdraws its promise.
	run(t, 0, written(t, "write a 0 4k;sync;reconfigure fsync_mode=nobarrier;write a 0 8k;fsync a"),
		append(flags, "--fs=f2fs")...)
	c := command(t, "run", written(t, "remount unheard"), "--fs=btrfs", "--jobs=1").expect(t, 2)
	wantText(t, c.stdout.String()+c.stderr.String(), "w.pcw:1: remount unheard")
	c = command(t, "run", written(t, "reconfigure inode32"), "--fs=xfs", "--jobs=1").expect(t, 2)
	wantText(t, c.stdout.String()+c.stderr.String(), "file handles")
}
