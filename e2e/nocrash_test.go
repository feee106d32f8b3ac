package e2e

import (
	"path/filepath"
	"testing"
)

// A spec that wrongly says that a clone changes nothing makes the real kernel change what it must not.
func TestChangeWithNoCrashIsAFinding(t *testing.T) {
	t.Parallel()
	dir := changedSpec(t, "btrfs", `changes = "files"`, `changes = "nothing"`)
	w := written(t, "repeat 40 creat f%d;write a 0 8k 0x61;write b 0 8k 0x62;ioctl FICLONE a src=b")
	f := run(t, 1, w, "--fs", "btrfs", "--specs", dir, "--confirm", "1").find(t, "lost-data")
	if f.Path != "a" || f.Reproduced != 1 {
		t.Errorf("want the path a, and a rerun that shows it: %+v", f)
	}
	report := contents(t, filepath.Join(f.Dir, "report.txt"))
	wantText(t, report, "with no crash", "the 8192 bytes at offsets 0 to 8191 start with 61 61")
}

func TestWorkloadThatDoesNotRepeatIsRefused(t *testing.T) {
	t.Parallel()
	const everyOtherTime = `[[command]]
name = "toggle"
run = ["sh", "-c", "if [ -s /tmp/flag ]; then : >/tmp/flag; else echo >/tmp/flag; exit 1; fi"]

[[variant]]`
	dir := changedSpec(t, "vfat", "[[variant]]", everyOtherTime)
	c := command(t, "run", written(t, "open @h a;? toggle"), "--fs", "vfat", "--specs", dir, "--jobs", "1").expect(t, 2)
	wantText(t, c.stdout.String()+c.stderr.String(), "line 2", "does not give the same result in every run")
}
