package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestSeveralDisks(t *testing.T) {
	t.Parallel()
	w := written(t, "# fs: btrfs;# disks: raid1,missing=1;write a 0 8k;fsync a")
	if v := run(t, 0, w, "--budget", "3", "--audit", "2"); !v.Exhaustive || v.Audited == 0 {
		t.Errorf("got %+v", v)
	}
	// With no flushes, the superblock of the one disk that is left can be lost.
	f := run(t, 1, w, "--mount-opts", "nobarrier", "--lose", "1", "--budget", "2", "--confirm", "0").Findings[0]
	wantText(t, contents(t, filepath.Join(f.Dir, "report.txt")), "of disk 2)", "degraded", "crash2.qcow2")
	command(t, "replay", f.Dir, "--jobs", "1").expect(t, 1)

	c := command(t, "replay", f.Dir, "--shell")
	// The console echoes, so the answer must not be in the question.
	c.Stdin = strings.NewReader("echo has $DEV /dev/disk? /dev/vd?\n")
	wantText(t, c.expect(t, 0).stdout.String(), "has /dev/disk2 /dev/disk2 /dev/vd?")
}
