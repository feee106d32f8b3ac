package specs

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs/syzlang"
)

var kernelSource = flag.String("kernel-source", "", "a source `tree` of Linux 6.12 or later, for the declarations that this machine's headers lack")

var (
	// variantSuffix is what sets one description of a request apart from another, as in FS_IOC_SETFLAGS_dir.
	variantSuffix = regexp.MustCompile(`_[a-z][a-z0-9]*$`)
	// recent matches the names that Debian 12's headers, of Linux 6.1, do not have.
	recent = regexp.MustCompile(`^(BCH_|EXT4_IOC_|XFS_IOC_EXCHANGE_RANGE|XFS_EXCHANGE_RANGE_)`)
	// subvolumeDeclarations matches what is needed of bcachefs's header, which as a whole compiles only inside the kernel.
	subvolumeDeclarations = regexp.MustCompile(`(?ms)^#define BCH_(IOCTL_)?SUBVOL.*?\n|^struct bch_ioctl_subvolume \{.*?^\};\n`)
)

// The C compiler checks every constant, request, size and offset against the kernel's headers.
func TestDescriptionsMatchHeaders(t *testing.T) {
	set, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range set.Names() {
		out, err := compile(t, assertions(set.specs[name].ioctls))
		if err != nil {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
		for _, m := range regexp.MustCompile(`(?m)message: .*unchecked (\w+)`).FindAllSubmatch(out, -1) {
			t.Logf("%s: this machine's headers lack %s; -kernel-source checks it", name, m[1])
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
	cmd := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-D_GNU_SOURCE", "-D__user=", "-xc", "-")
	cmd.Stdin = strings.NewReader(source)
	return cmd.CombinedOutput()
}

func assertEqual(expression string, want uint64) string {
	return fmt.Sprintf("_Static_assert((%s) == %#xULL, \"%[1]s\");\n", expression, want)
}

func include(header string) string {
	switch {
	case header == "fs/bcachefs/bcachefs_ioctl.h" && *kernelSource != "":
		text, err := os.ReadFile(filepath.Join(*kernelSource, header))
		if err != nil {
			return fmt.Sprintf("#error %q\n", err)
		}
		return strings.Join(subvolumeDeclarations.FindAllString(string(text), -1), "")
	case header == "fs/bcachefs/bcachefs_ioctl.h":
		return ""
	case header == "linux/ext4.h" && *kernelSource != "":
		return fmt.Sprintf("#include %q\n", filepath.Join(*kernelSource, "include/uapi", header))
	case header == "linux/ext4.h":
		return "#if __has_include(<linux/ext4.h>)\n#include <linux/ext4.h>\n#endif\n"
	case header == "xfs/xfs.h" && *kernelSource != "":
		return fmt.Sprintf("#include <xfs/linux.h>\n#include <xfs/xfs_types.h>\n#include %q\n", filepath.Join(*kernelSource, "fs/xfs/libxfs/xfs_fs.h"))
	}
	return "#include <" + header + ">\n"
}

// ifDeclared lets a recent name be missing, unless there is a source tree.
func ifDeclared(name, checks string) string {
	if *kernelSource != "" || !recent.MatchString(name) {
		return checks
	}
	return fmt.Sprintf("#ifdef %s\n%s#else\n#pragma message \"unchecked %[1]s\"\n#endif\n", name, checks)
}

func assertions(d *syzlang.Description) string {
	lines := []string{"#include <stddef.h>\n"}
	for _, header := range d.Includes {
		lines = append(lines, include(header))
	}
	for _, c := range d.Constants {
		lines = append(lines, ifDeclared(c.Name, assertEqual(c.Name, c.Value)))
	}
	for _, call := range d.Calls {
		name := variantSuffix.ReplaceAllString(call.Name, "")
		checks := assertEqual(name, uint64(call.Request))
		if call.Arg != nil {
			if pointer, ok := call.Arg.Type.(*syzlang.Pointer); ok {
				// The size is part of the request, so this much needs no header.
				// A policy of version 2 is passed with the request of version 1.
				if call.Name != "FS_IOC_SET_ENCRYPTION_POLICY_v2" {
					lines = append(lines, assertEqual(fmt.Sprintf("_IOC_SIZE(%#x)", call.Request), sizeInC(pointer.Elem)))
				}
				checks += layout(pointer.Elem)
			}
		}
		lines = append(lines, ifDeclared(name, checks))
	}
	return strings.Join(lines, "")
}

// sizeInC leaves out a last array whose length another field gives, which C declares with no size.
func sizeInC(t syzlang.Type) uint64 {
	if s, ok := t.(*syzlang.Struct); ok {
		last := s.Fields[len(s.Fields)-1]
		counted := slices.ContainsFunc(s.Fields, func(f syzlang.Field) bool {
			length, ok := f.Type.(*syzlang.Len)
			return ok && length.Of == last.Name
		})
		switch last.Type.(type) {
		case *syzlang.Array, *syzlang.String:
			if counted {
				return uint64(last.Offset)
			}
		}
	}
	return uint64(t.Size())
}

// layout checks the structs in t. Two descriptions of one struct differ after a double underscore.
// One whose name starts with that is in no header.
func layout(t syzlang.Type) (checks string) {
	switch t := t.(type) {
	case *syzlang.Array:
		return layout(t.Elem)
	case *syzlang.Struct:
		if strings.HasPrefix(t.Name, "__") {
			return ""
		}
		name, _, _ := strings.Cut("struct "+t.Name, "__")
		checks = assertEqual("sizeof("+name+")", sizeInC(t))
		for _, f := range t.Fields {
			checks += assertEqual("offsetof("+name+", "+f.Name+")", uint64(f.Offset)) + layout(f.Type)
		}
	}
	return checks
}
