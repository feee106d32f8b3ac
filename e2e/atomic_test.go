package e2e

import (
	"slices"
	"testing"
)

// wantLossOnlyUnder runs the lines of each case on a file that is on the disk. Under an unsafe mount option they must
// give the case's title, and without it no finding. The option comes only after the file, so that nothing else is lost.
func wantLossOnlyUnder(t *testing.T, fs, option string, cases [][2]string) {
	t.Helper()
	args := []string{"run", "--fs", fs, "--json", "--jobs", "1", "--confirm", "0", "--budget", "4"}
	for _, c := range cases {
		args = append(args, written(t, "write foo 0 8k;sync;"+c[0]), written(t, "write foo 0 8k;remount "+option+";"+c[0]))
	}
	all := command(t, args...).expect(t, 1).verdicts(t)
	for i, c := range cases {
		safe, unsafe := all[2*i], all[2*i+1]
		if len(safe.Findings) > 0 || safe.Recoveries == 0 {
			t.Errorf("%s is not clean: %+v", c[0], safe)
		}
		if !slices.ContainsFunc(unsafe.Findings, func(f finding) bool { return f.Title == c[1] }) {
			t.Errorf("%s with %s lacks %q: %+v", c[0], option, c[1], unsafe)
		}
	}
}

func TestDsyncWritesAndTimesNeedTheirFlush(t *testing.T) {
	t.Parallel()
	wantLossOnlyUnder(t, "ext4", "barrier=0", [][2]string{
		{"uringdwrite foo 0 4k", "data that was made durable is lost"},
		{"aiowrite foo 0 4k", "data that was made durable is lost"},
		{"utimes foo 1000000000;fsync foo", "the modification time is older than the one made durable"},
	})
}

// The control that must be caught is TestATornAtomicWriteIsFound, in internal/engine.
func TestAnAtomicWriteIsWhole(t *testing.T) {
	t.Parallel()
	w := written(t, "write foo 0 8k;sync;open @f foo;ioctl F2FS_IOC_START_ATOMIC_WRITE @f;write @f 0 8k;"+
		"ioctl F2FS_IOC_COMMIT_ATOMIC_WRITE @f")
	run(t, 0, w, "--fs", "f2fs", "--confirm", "0", "--budget", "4")
}
