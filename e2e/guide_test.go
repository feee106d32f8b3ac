package e2e

import (
	"encoding/json"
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
	blocks := regexp.MustCompile("(?ms)^```(sh)?\n(.*?)^```$").FindAllStringSubmatch(contents(t, "../docs/new-file-system.md"), -1)
	exitsWith := regexp.MustCompile(`# exits with (\d)`)
	dir, output := t.TempDir(), ""
	for _, block := range blocks {
		if block[1] == "" {
			wantText(t, output, block[2])
			continue
		}
		want := 0
		if m := exitsWith.FindStringSubmatch(block[2]); m != nil {
			want, _ = strconv.Atoi(m[1]) // it is a digit
		}
		shell := exec.CommandContext(t.Context(), "sh", "-e", "-c", block[2])
		shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(powercut)+":"+os.Getenv("PATH"))
		out, _ := shell.CombinedOutput() // the exit code says the same
		if output = string(out); shell.ProcessState.ExitCode() != want {
			t.Fatalf("%s\nexits with %d, want %d:\n%s", block[2], shell.ProcessState.ExitCode(), want, out)
		}
	}
	var status struct{ Workloads, Recoveries int }
	check(t, json.Unmarshal(command(t, "status", filepath.Join(dir, "campaign"), "--json").expect(t, 0).stdout.Bytes(), &status))
	if status.Workloads == 0 || status.Recoveries == 0 {
		t.Errorf("the campaign has done nothing: %+v", status)
	}
}

func TestSpecCheckNamesTheStep(t *testing.T) {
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
