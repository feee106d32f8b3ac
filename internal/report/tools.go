package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/version"
	"github.com/powercut/powercut/specs"
)

// tools returns the versions of powercut, QEMU and the spec's programs, which it looks up once.
func (o *Output) tools() []Tool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.versions != nil {
		return o.versions
	}
	qemu, _, _ := strings.Cut(strings.TrimPrefix(outputOf(vm.Program, "--version"), "QEMU emulator version "), "\n")
	o.versions = []Tool{{"powercut", version.String()}, {"QEMU", cmp.Or(qemu, "unknown")}}
	if o.Programs == nil {
		o.Programs = ProgramVersions(o.Profile, o.Recipe)
	}
	o.versions = append(o.versions, o.Programs...)
	return o.versions
}

// ProgramVersions looks up the spec's programs on this machine. The result is not nil.
func ProgramVersions(profile *specs.Profile, recipe Recipe) []Tool {
	versions := []Tool{}
	for _, p := range profile.Programs() {
		if recipe.Image == "" || !profile.OnlyFormats(p.Name) {
			versions = append(versions, Tool{filepath.Base(p.Name), versionOf(p, profile.Root)})
		}
	}
	return versions
}

// versionOf names the Debian package of a program, if the one in use is that package's, and otherwise its digest.
func versionOf(p specs.Program, root specs.Root) string {
	path, err := initramfs.Own(root).Find(p.Name)
	if err != nil {
		return "unknown"
	}
	if path == "" {
		return "a script in the spec's bin/"
	}
	if p.Package != "" && owns(p.Package, path) {
		return outputOf("dpkg-query", "--show", "--showformat=${Package} ${Version}", "--", p.Package)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return "unknown"
	}
	return fmt.Sprintf("from no known package, SHA-256 %.8x", sha256.Sum256(program))
}

func owns(pkg, path string) bool {
	used, err := os.Stat(path)
	if err != nil {
		return false
	}
	for file := range strings.SplitSeq(outputOf("dpkg-query", "--listfiles", "--", pkg), "\n") {
		if info, err := os.Stat(file); err == nil && os.SameFile(info, used) {
			return true
		}
	}
	return false
}

// outputOf returns nothing for a program that is missing or fails: a version is not worth a finding's folder.
func outputOf(program string, args ...string) string {
	out, err := exec.Command(program, args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
