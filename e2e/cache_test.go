package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
)

// ownCache returns an empty cache that borrows only the fetched kernels of the usual one.
func ownCache(t *testing.T) string {
	t.Helper()
	usual, err := cache.Open()
	check(t, err)
	defer usual.Close()
	_, err = kernel.Resolve(t.Context(), usual, "")
	check(t, err)
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/v1", 0o755))
	check(t, os.Symlink(usual.Dir()+"/v1/kernels", dir+"/v1/kernels"))
	return dir
}

func onlyMatch(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %q, %v", pattern, paths, err)
	}
	return paths[0]
}

func halve(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	check(t, os.Truncate(path, info.Size()/2))
}

// zeroKernelText damages a guest's memory, and keeps its size and modification time.
func zeroKernelText(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	_, err = f.WriteAt(make([]byte, 256<<10), 19<<20)
	check(t, err)
	check(t, f.Close())
	check(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

// wrappedQEMU returns a setting of $PATH under which QEMU gets more arguments, as a shell reads them.
func wrappedQEMU(t *testing.T, more string) string {
	t.Helper()
	qemu, err := exec.LookPath(vm.Program)
	check(t, err)
	dir := t.TempDir()
	script := fmt.Appendf(nil, "#!/bin/sh\nexec '%s' \"$@\" %s\n", qemu, more)
	check(t, os.WriteFile(filepath.Join(dir, vm.Program), script, 0o755))
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

func TestDamagedCacheIsReportedAndRebuilt(t *testing.T) {
	t.Parallel()
	dir, complaints := ownCache(t), filepath.Join(t.TempDir(), "stderr")
	env := append(os.Environ(), "POWERCUT_CACHE="+dir, wrappedQEMU(t, "-compat deprecated-input=reject 2>>"+complaints))
	call := func(args ...string) *invocation {
		c := command(t, args...)
		c.Env = env
		return c.expect(t, 0)
	}
	clean := []string{"run", written(t, "creat a;fsync a"), "--fs", "ext4", "--lose", "0", "--jobs", "1"}
	call(clean...)

	memory := onlyMatch(t, dir+"/v1/guest/*/memory")
	zeroKernelText(t, memory)
	damaged := []string{memory}
	for _, files := range []string{"base/*/[a-z]*", "history/*/[a-z]*", "initramfs/*/[a-z]*", "checked/*/.sums"} {
		path := onlyMatch(t, dir+"/v1/"+files)
		halve(t, path)
		damaged = append(damaged, path)
	}
	report := call("doctor").stdout.String()
	wantText(t, report, "warn  cache", "booted, saved and restored")
	wantText(t, report, damaged...)
	wantText(t, call(clean...).stderr.String(), memory+" is damaged")

	// What a QEMU cannot load may have the right checksums.
	saved := filepath.Dir(memory)
	c, err := cache.OpenAt(dir)
	check(t, err)
	resealed, err := c.Entry(t.Context(), "aside", cache.KeyOf(), func(draft string) error {
		halve(t, saved+"/state")
		check(t, os.Rename(saved+"/state", draft+"/state"))
		return os.Rename(memory, draft+"/memory")
	})
	check(t, err)
	check(t, c.Close())
	check(t, os.RemoveAll(saved))
	check(t, os.Rename(resealed, saved))
	wantText(t, call(clean...).stderr.String(), "dropping the saved guest "+saved)

	if said := contents(t, complaints); strings.Contains(strings.ToLower(said), "deprecated") {
		t.Errorf("QEMU says:\n%s", said)
	}
}

func TestDoctorSeesAQEMUThatRunsNoGuest(t *testing.T) {
	t.Parallel()
	c := command(t, "doctor")
	c.Env = append(os.Environ(), wrappedQEMU(t, "-device no-such-device"))
	wantText(t, c.expect(t, 3).stdout.String(), "FAIL  guest", "no-such-device")
}

// The warning comes in the request that hangs, so only the console can bring it to the host.
func TestHangKeepsTheWarningBeforeIt(t *testing.T) {
	t.Parallel()
	specs := trapped(t, `echo "<4>WARNING: at planted+0x1/0x2, CPU#0: sh/9" > /dev/kmsg; while :; do :; done`)
	v := run(t, 1, written(t, "creat trap;sync"), "--fs", "ext4", "--specs", specs,
		"--lose", "0", "--jobs", "1", "--confirm", "0", "--timeout", "5s")
	hang, warning := v.find(t, "hang"), v.find(t, "kernel-report")
	if len(v.Findings) != 2 || hang.Level != "bug" || warning.Title != "WARNING in planted" {
		t.Errorf("want the warning and the hang: %+v", v.Findings)
	}
}
