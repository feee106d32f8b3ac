package vm

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// A file in testdata is a line that says where it came from, a blank line, and a serial console's bytes.
func TestConsolesOfKernelsThatDied(t *testing.T) {
	for name, want := range map[string][]string{
		"caller-oops":         {"BUG: kernel NULL pointer dereference in lkdtm_EXCEPTION"},
		"caller-without-time": {"kernel BUG in lkdtm_BUG"},
		"caller-warning-at":   {"WARNING in lkdtm_WARNING"},
		"warning-5.10":        {"WARNING in rcu_init_geometry"},
		"warning-7.3":         {"WARNING in rcu_init_geometry"},
	} {
		data, err := os.ReadFile("testdata/" + name + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		_, console, _ := strings.Cut(string(data), "\n\n")
		var got []string
		for _, f := range (&verifier.Stopped{During: "mount"}).Findings(consoleLines(console), &specs.Profile{}) {
			got = append(got, f.Title())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: titles are %q, want %q", name, got, want)
		}
	}
}

func TestConsoleLinesLoseOnlyTheirPrefix(t *testing.T) {
	for line, want := range map[string]string{
		"[    1.234567]  f+0x1/0x2":         " f+0x1/0x2",
		"[    1.234567][    T1]  f+0x1/0x2": " f+0x1/0x2",
		"[12345.678901][T123456] BUG: x":    "BUG: x",
		"[    C0] BUG: x":                   "BUG: x",
		"[    1.234567] [ BUG: x ]":         "[ BUG: x ]",
		"[    1.234567][    T1] [T2] x":     "[T2] x",
	} {
		if got := consoleLines("first\r\n" + line + "\r\n"); !slices.Equal(got, []string{"first", want}) {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}
