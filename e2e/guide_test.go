package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// TestGuide runs each sh block of the guide, and finds each plain block in the output of the one before.
func TestGuide(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?ms)^```(sh)?\n(.*?)^```$").FindAllStringSubmatch(contents(t, "../docs/new-file-system.md"), -1)
	exitsWith := regexp.MustCompile(`# exits with (\d)`)
	dir, output := t.TempDir(), ""
	var fuzzed status
	for _, block := range blocks {
		if block[1] == "" {
			wantText(t, output, block[2])
			continue
		}
		want := 0
		if m := exitsWith.FindStringSubmatch(block[2]); m != nil {
			want, _ = strconv.Atoi(m[1]) // it is a digit
		}
		script, endless := block[2], strings.Contains(block[2], "# until Ctrl-C")
		if endless {
			script = "exec " + script
		}
		var out strings.Builder
		shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", script)
		shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(powercut)+":"+os.Getenv("PATH"))
		shell.Stdout, shell.Stderr = &out, &out
		check(t, shell.Start())
		if endless {
			fuzzed = await(t, filepath.Join(dir, "campaign"), func(s status) bool { return s.Recoveries > 0 })
			check(t, shell.Process.Signal(os.Interrupt))
		}
		_ = shell.Wait() // the exit code says the same
		if output = out.String(); shell.ProcessState.ExitCode() != want {
			t.Fatalf("%s\nexits with %d, want %d:\n%s", script, shell.ProcessState.ExitCode(), want, output)
		}
	}
	if fuzzed.FS != "ext3" || fuzzed.Workloads == 0 || fuzzed.Failures > 0 {
		t.Errorf("the guide ends with no campaign: %+v", fuzzed)
	}
}

func TestSpecCheckNamesTheStep(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ spec, step, detail string }{
		{"typ = 'ext4'", "validate", `spec.toml:2: unknown key "typ"`},
		{"modules = ['no_such']", "programs", "has no module no_such"},
		{"type = 'etx4'", "boot", "the kernel has no etx4 file system"},
		{"mkfs_options = '-O no_such'", "format", "mke2fs"},
		{"mount_options = 'no_such'", "mount", "no_such"},
	} {
		steps := specCheck(t, 2, "ext4", "--specs", heirOf(t, "ext4", c.spec))
		if last := steps[len(steps)-1]; last.Step != c.step || last.Status != "failed" || !strings.Contains(last.Detail, c.detail) {
			t.Errorf("%s: %+v", c.spec, steps)
		}
	}
}
