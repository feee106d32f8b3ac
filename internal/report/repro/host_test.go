package repro_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/report/repro"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A host runs reproducers on plain folders, so that the power never fails.
type host struct {
	dir     string // a checkout of the stand-in for xfstests
	spec    *specs.Spec
	profile *specs.Profile
}

func newHost(t *testing.T) *host {
	set, err := specs.Load()
	check(t, err)
	h := &host{dir: t.TempDir()}
	h.spec, err = set.Get("btrfs")
	check(t, err)
	h.profile, err = h.spec.Profile(specs.Options{})
	check(t, err)
	check(t, os.CopyFS(h.dir, os.DirFS("testdata/xfstests")))
	check(t, os.Rename(filepath.Join(h.dir, "common/folder"), filepath.Join(h.dir, "common/dmflakey")))
	h.must(t, "gcc", "-o", "src/renameat2", "src/renameat2.c")
	return h
}

// newCase cuts the power after a workload whose lines are separated by newlines.
func (h *host) newCase(t failer, text string, claim *verifier.Claim) repro.Case {
	t.Helper()
	w, err := workload.Parse("w.pcw", []byte(text), h.spec.Ioctls())
	check(t, err)
	c := repro.Case{Workload: w, Profile: h.profile, Kernel: "6.1", Cut: repro.PlainCut, Mark: "crash",
		Moment: verifier.Moment{Done: len(w.Ops), Started: len(w.Ops)}, Finding: verifier.Finding{Symptom: verifier.Symptom{Code: verifier.ProgramLosesData, Detail: "title"}, Claim: claim}}
	for i, op := range w.Ops {
		if op.MayFail {
			c.Failed = append(c.Failed, i)
		}
	}
	return c
}

func (h *host) run(env []string, args ...string) (output string, exit int) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = h.dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return err.Error(), -1
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (h *host) must(t failer, args ...string) string {
	t.Helper()
	out, exit := h.run(nil, args...)
	if exit != 0 {
		t.Fatalf("%q exits with %d:\n%s", args, exit, out)
	}
	return out
}

const program = "src/powercut-repro"

func (h *host) compile(t failer, c repro.Case, flags ...string) string {
	t.Helper()
	text, err := repro.C(c)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(h.dir, "repro.c"), text, 0o644))
	if out, exit := h.run(nil, append([]string{"gcc", "-Wall", "-Wextra", "-o", program, "repro.c"}, flags...)...); exit != 0 || out != "" {
		t.Fatalf("%s\n%s", out, text)
	}
	return string(text)
}

func (h *host) folder(t failer) string {
	dir, err := os.MkdirTemp(h.dir, "mnt")
	check(t, err)
	return dir
}

// xfstest runs the test of a case on a new folder, and says whether it passed.
func (h *host) xfstest(t failer, c repro.Case) (dir, log string, passed bool) {
	t.Helper()
	test, want, err := repro.Xfstest(c)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(h.dir, "test"), test, 0o644))
	dir = h.folder(t)
	out, exit := h.run([]string{"SCRATCH_MNT=" + dir}, "bash", "test")
	return dir, fmt.Sprintf("%s\nprints:\n%s", test, out), exit == 0 && out == string(want)
}

// listing describes each name below a folder.
func listing(t failer, dir string) map[string]string {
	names := map[string]string{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		check(t, err)
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
			check(t, err)
		}
		target, _ := os.Readlink(path) // empty for anything else
		text := fmt.Sprintf("%v, %d links, data %x, target %q", info.Mode(), info.Sys().(*syscall.Stat_t).Nlink, data, target)
		buffer := make([]byte, 1<<16)
		n, err := unix.Llistxattr(path, buffer)
		check(t, err)
		for key := range strings.SplitSeq(string(buffer[:n]), "\x00") {
			if strings.HasPrefix(key, "user.") {
				n, err = unix.Lgetxattr(path, key, buffer)
				check(t, err)
				text += fmt.Sprintf(", %q=%q", key, buffer[:n])
			}
		}
		names[strings.TrimPrefix(path, dir)] = text
		return nil
	}))
	return names
}
