package specs

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs/syzlang"
)

// The C compiler checks every constant, request, size and offset against the kernel's headers.
func TestDescriptionsMatchHeaders(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("cc is missing")
	}
	set, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range set.Names() {
		if out, err := compile(t, assertions(set.specs[name].ioctls)); err != nil {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}

	btrfs := set.specs["btrfs"]
	forget := func(size uint16) string {
		return assertions(btrfs.ioctls) +
			assertEqual("BTRFS_IOC_FORGET_DEV", uint64(btrfs.doc.ForgetDevice.Request)) +
			assertEqual("_IOC_SIZE(BTRFS_IOC_FORGET_DEV)", uint64(size))
	}
	if out, err := compile(t, forget(btrfs.doc.ForgetDevice.Size)); err != nil {
		t.Errorf("forget_device: %v\n%s", err, out)
	}
	if _, err := compile(t, forget(1)); err == nil {
		t.Error("the compiler accepts a wrong size")
	}
}

func compile(t *testing.T, source string) ([]byte, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-xc", "-")
	cmd.Stdin = strings.NewReader(source)
	return cmd.CombinedOutput()
}

func assertEqual(expression string, want uint64) string {
	return fmt.Sprintf("_Static_assert((%s) == %#xULL, \"%[1]s\");\n", expression, want)
}

func assertions(d *syzlang.Description) string {
	lines := []string{"#include <stddef.h>\n"}
	for _, header := range d.Includes {
		lines = append(lines, "#include <"+header+">\n")
	}
	for _, c := range d.Constants {
		lines = append(lines, assertEqual(c.Name, c.Value))
	}
	for _, call := range d.Calls {
		lines = append(lines, assertEqual(call.Name, uint64(call.Request)))
		if call.Arg == nil {
			continue
		}
		pointer, ok := call.Arg.Type.(*syzlang.Pointer)
		if !ok {
			continue
		}
		lines = append(lines, assertEqual("_IOC_SIZE("+call.Name+")", uint64(pointer.Elem.Size())))
		if s, ok := pointer.Elem.(*syzlang.Struct); ok {
			lines = append(lines, assertEqual("sizeof(struct "+s.Name+")", uint64(s.Size())))
			for _, f := range s.Fields {
				lines = append(lines, assertEqual("offsetof(struct "+s.Name+", "+f.Name+")", uint64(f.Offset)))
			}
		}
	}
	return strings.Join(lines, "")
}
