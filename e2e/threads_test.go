package e2e

import (
	"path/filepath"
	"testing"
)

// The second thread blocks behind the held write, and the two appends may take effect in either order.
const race = "write a 0 8k;hold write;& fsync a;& append a 100;append a 200;fsync a;wait"

func TestThreadsKeepTheirPromises(t *testing.T) {
	t.Parallel()
	v := run(t, 0, written(t, race), "--fs", "ext4", "--lose", "1", "--budget", "2")
	if len(v.Notes) > 0 {
		t.Errorf("want the write held, and every promise judged: %q", v.Notes)
	}
}

func TestThreadsWithoutBarriersAreReported(t *testing.T) {
	t.Parallel()
	v := run(t, 1, written(t, race), "--fs", "ext4", "--mount-opts", "barrier=0", "--lose", "1", "--budget", "6", "--confirm", "0")
	dir := v.Findings[0].Dir
	wantText(t, contents(t, filepath.Join(dir, "report.txt")), "& fsync a, ran together with", "held        write ", "line 6 blocked on it")
	wantText(t, contents(t, filepath.Join(dir, "repro.c")), "pthread_create")
	page := filepath.Join(t.TempDir(), "finding.html")
	command(t, "replay", dir, "--jobs", "1", "--html", page).expect(t, 1)
	wantText(t, contents(t, page), " held<", "until operation 6 blocked on it")
}
