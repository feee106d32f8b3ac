package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// storedFolder unpacks the folder "finding" or "states". Commit d593140 kept both, of "write foo 0 4k" and "fsync foo":
//
//	powercut run w.pcw --fs ext4 --mount-opts barrier=0 --mkfs-opts '{device} 8m' --lose 1 --confirm 1 --keep all
func storedFolder(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	out, err := exec.Command("tar", "-xzf", "testdata/version1-finding-and-states.tar.gz", "-C", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	return filepath.Join(dir, name)
}

func TestAFindingOfVersion1Replays(t *testing.T) {
	t.Parallel()
	const title = "data that was made durable is lost"
	dir, page := storedFolder(t, "finding"), filepath.Join(t.TempDir(), "page.html")
	c := command(t, "replay", dir, "--jobs", "1", "--html", page).expect(t, 1)
	wantText(t, c.stdout.String(), "shows the finding", title, `--mount-opts "barrier=0"`)
	wantText(t, contents(t, page), title, "fsync foo", "after operation 2")
}

func TestStatesOfVersion1AreMadeAgainFromTheirLog(t *testing.T) {
	t.Parallel()
	stored, again := storedFolder(t, "states"), t.TempDir()
	base := filepath.Join(stored, "state-000000", "base.qcow2")
	command(t, "states", filepath.Join(stored, "writes.log"), "--base", base, "--out", again).expect(t, 0)
	images := func(dir string) []string {
		paths, err := filepath.Glob(filepath.Join(dir, "*", "crash.qcow2"))
		check(t, err)
		return paths
	}
	// The log starts before the mount, and the stored states after its one write.
	want, got := images(stored), images(again)[1:]
	listed := strings.Count(contents(t, filepath.Join(stored, "states.jsonl")), "\n")
	if len(want) != listed || len(got) != listed {
		t.Fatalf("the index lists %d states; %d are stored, and %d were made", listed, len(want), len(got))
	}
	for i := range want {
		if out, err := exec.Command("qemu-img", "compare", want[i], got[i]).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", want[i], out)
		}
	}
}

func TestADamagedFindingNamesTheFile(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"finding.json", "workload.pcw", "base.qcow2", "crash.qcow2"} {
		for _, size := range []int64{0, 17} {
			dir := storedFolder(t, "finding")
			path := filepath.Join(dir, name)
			check(t, os.Chmod(path, 0o644))
			check(t, os.Truncate(path, size))
			wantText(t, command(t, "replay", dir).expect(t, 2).stderr.String(), dir, name)
		}
	}
}
