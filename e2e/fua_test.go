package e2e

import (
	"path/filepath"
	"testing"
)

// The program takes a synchronous write to one file for a flush of another. Only a disk with FUA tells them apart.
func TestFUAMakesOnlyTheForcedWriteDurable(t *testing.T) {
	t.Parallel()
	const (
		setup     = "yes old | head -c 4096 > data; yes old | head -c 4096 > commit; yes new | head -c 4096 > new"
		overwrite = "dd if=new bs=4k conv=notrunc status=none "
		program   = overwrite + "of=data oflag=direct; " + overwrite + "of=commit oflag=direct,dsync; echo done"
		checker   = `! grep -q done "$POWERCUT_PRINTED" || cmp -s new data`
	)
	app := func(flag string) *invocation {
		return underApp(t, "--fs", "ext4", flag, "--lose", "1", "--json", "--setup", setup, "--check", checker,
			"--", "sh", "-c", program)
	}
	app("--fua=false").expect(t, 0)
	c := app("--fua").expect(t, 1)
	dir := filepath.Join(c.Dir, c.verdicts(t)[0].Findings[0].Dir)
	wantText(t, contents(t, filepath.Join(dir, "report.txt")), "and FUA")
	wantText(t, contents(t, filepath.Join(dir, "finding.json")), `"fua":true`)
}

func TestFUAKeepsEachPromise(t *testing.T) {
	t.Parallel()
	const text = "write a 0 16k\nfsync a\ndwrite a 0 4k\ndswrite a 4k 4k\nwrite b 0 4k\nfdatasync b\nfsync a\n"
	run(t, 0, written(t, text), "--fs", "ext4", "--fua", "--budget", "3")
}
