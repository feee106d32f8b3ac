package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestBadInputIsRefusedBeforeAnyVM(t *testing.T) {
	t.Parallel()
	good, junk := shipped(t, "bench-small"), written(t, "this is no kernel")
	for _, c := range []struct {
		args []string
		says string
	}{
		{[]string{good, written(t, "sync;fsnyc a"), "--fs", "ext4"}, `w.pcw:2: unknown operation "fsnyc"`},
		{[]string{written(t, "creat ../a"), "--fs", "ext4"}, "w.pcw:1:"},
		{[]string{written(t, "repeat 99999999 creat f%d"), "--fs", "ext4"}, "w.pcw:1:"},
		{[]string{written(t, "snapshot . S"), "--fs", "ext4"}, "w.pcw:1:"},
		{[]string{t.TempDir(), "--fs", "ext4"}, "holds no .pcw file"},
		{[]string{good, "--fs", "ext5"}, "ext4"},
		{[]string{good}, "--fs is missing"},
		{[]string{good, "--fs", "ext4", "--lose", "-1"}, "--lose is -1"},
		{[]string{good, "--fs", "ext4", "--bogus"}, "unknown flag"},
		{[]string{good, "--fs", "ext4", "--out", good}, "not a directory"},
		{[]string{good, "--fs", "ext4", "--kernel", junk}, junk},
		{[]string{good, "--fs", "ext4", "--kernel", junk + ".missing"}, junk},
	} {
		call := command(t, append([]string{"run"}, c.args...)...)
		call.Env = []string{"PATH=", "POWERCUT_CACHE=" + t.TempDir()} // with no QEMU to start
		wantText(t, call.expect(t, 2).stderr.String(), c.says)
	}
}

func TestFaultsNameTheirCause(t *testing.T) {
	t.Parallel()
	good := shipped(t, "bench-small")
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{written(t, "mkdir A;unlink A/b")}, 2, "w.pcw:2: unlink A/b fails with ENOENT"},
		{[]string{good, "--mount-opts", "bogus"}, 2, "bogus"},
		{[]string{good, "--mkfs-opts", "-O bogus"}, 2, "bogus"},
		{[]string{good, "--specs", changedSpec(t, "ext4", `modules = ["ext4"`, `modules = ["ext5"`)}, 2, "ext5"},
		{[]string{good, "--specs", changedSpec(t, "ext4", `"mke2fs", "-q"`, `"mkfs.absent", "-q"`)}, 3, "mkfs.absent, which is not installed: sudo apt-get install e2fsprogs"},
	} {
		wantText(t, command(t, append([]string{"run", "--fs", "ext4"}, c.args...)...).expect(t, c.code).stderr.String(), c.says)
	}
}

// awaitQEMU waits for a child of the command that is a QEMU with the given argument.
func awaitQEMU(t *testing.T, c *invocation, argument string) int {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		processes, err := filepath.Glob("/proc/[0-9]*")
		check(t, err)
		for _, dir := range processes {
			status, _ := os.ReadFile(dir + "/status") // empty if the process has ended
			if !strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", c.Process.Pid)) {
				continue
			}
			if line, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(line), argument) {
				pid, err := strconv.Atoi(filepath.Base(dir))
				check(t, err)
				return pid
			}
		}
	}
	t.Fatal("no QEMU appeared")
	return 0
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		// A zombie, which has no command line, waits only for init.
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); len(line) == 0 {
			return
		}
	}
	t.Fatalf("QEMU %d is still running", pid)
}

const (
	restored = "-incoming"
	saving   = "share=on"
)

func TestKilledQEMUIsReplaced(t *testing.T) {
	t.Parallel()
	c := command(t, "run", shipped(t, "bench-small"), "--fs", "ext4", "--lose", "1", "--jobs", "1", "--json")
	check(t, c.Start())
	check(t, syscall.Kill(awaitQEMU(t, c, restored), syscall.SIGKILL))
	if v := c.expect(t, 0).verdicts(t)[0]; !v.Exhaustive {
		t.Errorf("states were dropped: %+v", v)
	}
	wantText(t, c.stderr.String(), "replacing a guest")
}

func TestInterruptLeavesNoQEMU(t *testing.T) {
	t.Parallel()
	c := command(t, "run", shipped(t, "bench-mid"), "--fs", "ext4", "--budget", "100000")
	check(t, c.Start())
	qemu := awaitQEMU(t, c, restored)
	check(t, c.Process.Signal(os.Interrupt))
	wantText(t, c.expect(t, 3).stderr.String(), "interrupted")
	awaitEnd(t, qemu)
}

// An ordinary user with an empty cache is killed while it fills, and then runs twice at once.
func TestOrdinaryUserKilledAndTwiceAtOnce(t *testing.T) {
	t.Parallel()
	home, err := os.MkdirTemp(filepath.Dir(powercut), "home")
	check(t, err)
	check(t, os.Chmod(home, 0o777))
	check(t, os.WriteFile(filepath.Join(home, "w.pcw"), []byte("write a 0 4k\nfsync a\n"), 0o644))
	start := func() *invocation {
		c := command(t, "run", "w.pcw", "--fs", "ext4", "--mount-opts", "barrier=0", "--lose", "1", "--budget", "10", "--confirm", "1", "--jobs", "1", "--json")
		c.Dir, c.Env = home, append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME=", "POWERCUT_CACHE=", "PATH=/usr/local/bin:/usr/bin:/bin", "TMPDIR="+home)
		if os.Geteuid() == 0 {
			const nobody = 65534
			c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		check(t, c.Start())
		return c
	}
	killed := start()
	qemu := awaitQEMU(t, killed, saving)
	check(t, killed.Process.Kill())
	killed.expect(t, -1)
	awaitEnd(t, qemu)

	first, second := start(), start()
	a, b := first.expect(t, 1).verdicts(t)[0].find(t, "lost-data"), second.expect(t, 1).verdicts(t)[0].find(t, "lost-data")
	if a.Dir == b.Dir {
		t.Errorf("both runs kept their finding in %s", a.Dir)
	}
}
