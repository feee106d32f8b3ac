package e2e

import (
	"slices"
	"testing"
)

func wantTitle(t *testing.T, v verdict, title string) {
	t.Helper()
	if !slices.ContainsFunc(v.Findings, func(f finding) bool { return f.Title == title }) {
		t.Errorf("no finding has the title %q: %+v", title, v)
	}
}

// Each workload has one promise, which ext4 keeps only with barriers.
func TestDsyncWritesAndTimesNeedTheirFlush(t *testing.T) {
	t.Parallel()
	const lostData, oldTime = "data that was made durable is lost", "the modification time is older than the one made durable"
	cases := []struct{ text, title string }{
		{"uringdwrite foo 0 4k", lostData},
		{"uringwrite foo 0 4k", lostData},
		{"aiodwrite foo 0 4k", lostData},
		{"aiowrite foo 0 4k", lostData},
		{"utimes foo 1000000000;fsync foo", oldTime},
	}
	args := []string{"run", "--fs", "ext4", "--json", "--jobs", "1", "--confirm", "0", "--budget", "3"}
	for _, c := range cases {
		args = append(args, written(t, "write foo 0 4k;remount;"+c.text))
	}
	command(t, args...).expect(t, 0)
	for i, v := range command(t, append(args, "--mount-opts", "barrier=0")...).expect(t, 1).verdicts(t) {
		wantTitle(t, v, cases[i].title)
	}
}

func TestAnAtomicWriteNeedsItsFlush(t *testing.T) {
	t.Parallel()
	w := written(t, "write foo 0 8k;remount;open @f foo;ioctl F2FS_IOC_START_ATOMIC_WRITE @f;write @f 0 8k;"+
		"ioctl F2FS_IOC_COMMIT_ATOMIC_WRITE @f")
	flags := []string{"--fs", "f2fs", "--confirm", "0", "--budget", "5"}
	run(t, 0, w, flags...)
	wantTitle(t, run(t, 1, w, append(flags, "--mount-opts", "nobarrier")...), "an atomic change of data is half done")
}
