package main

import (
	"io"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/usage"
)

func runDoctorOnBareMachine(t *testing.T, args ...string) (string, error) {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	t.Setenv("POWERCUT_CACHE", t.TempDir())
	var out strings.Builder
	cmd := newDoctorCommand()
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestDoctorPrintsFixes(t *testing.T) {
	for flag, want := range map[string]string{
		"--json=false": "  fix: sudo apt-get install qemu-utils\n",
		"--json":       `{"name":"qemu-img","ok":false,"detail":"not found: qemu-img","fix":"sudo apt-get install qemu-utils"}` + "\n",
	} {
		out, err := runDoctorOnBareMachine(t, flag)
		if err == nil || usage.Is(err) {
			t.Errorf("%s: got %v, want a failure of the environment", flag, err)
		}
		if !strings.Contains(out, want) || !strings.Contains(out, "mkfs.xfs") {
			t.Errorf("%s prints:\n%s", flag, out)
		}
	}
}

func TestDoctorRefusesBadUsage(t *testing.T) {
	for _, arg := range []string{"ext4", "--specs=" + t.TempDir() + "/absent"} {
		_, err := runDoctorOnBareMachine(t, arg)
		if usage := usage.Is(err); !usage {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}
