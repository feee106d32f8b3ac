package kernel

import (
	"bytes"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

const release = "6.12.1-test"

type files = kerneltest.Files

func openCache(t *testing.T) *cache.Cache {
	t.Helper()
	c, err := cache.OpenAt(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func resolve(t *testing.T, c *cache.Cache, name string) *Kernel {
	t.Helper()
	k, err := Resolve(t.Context(), c, name)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func filter(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := output(cmd, program)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// installedKernel has one module, fs, and ext4 built in.
func installedKernel(release, lib string) files {
	modules := lib + "/modules/" + release
	return files{
		"boot/vmlinuz-" + release:    kerneltest.BzImage(release, nil),
		modules + "/modules.builtin": []byte("kernel/fs/ext4/ext4.ko\n"),
		modules + "/kernel/fs/fs.ko": kerneltest.Module("depends="),
	}
}

func control(p debPackage, depends string) string {
	text := "Package: " + p.name + "\nVersion: " + p.version +
		"\nArchitecture: amd64\nMaintainer: Test <test@example.org>\nDescription: test\n"
	if depends != "" {
		text += "Depends: " + depends + "\n"
	}
	return text
}

// buildPackage gives the file the name that apt would.
func buildPackage(t *testing.T, dir string, p debPackage, depends string, contents files) string {
	t.Helper()
	return pack(t, filepath.Join(dir, p.name+"_"+p.version+"_amd64.deb"), control(p, depends), contents)
}

func buildDeb(t *testing.T, dir, name string, contents files) string {
	t.Helper()
	return pack(t, filepath.Join(dir, name+".deb"), control(debPackage{name, "1"}, ""), contents)
}

func pack(t *testing.T, deb, control string, contents files) string {
	t.Helper()
	root := contents.Write(t, t.TempDir())
	files{"DEBIAN/control": []byte(control)}.Write(t, root)
	filter(t, nil, "dpkg-deb", "--nocheck", "-Zgzip", "--build", root, deb)
	return deb
}

func loadList(t *testing.T, k *Kernel, names []string, optional ...string) string {
	t.Helper()
	modules, err := k.Modules(names, optional...)
	if err != nil {
		t.Fatal(err)
	}
	var list []string
	for _, m := range modules {
		if !bytes.HasPrefix(m.Data, []byte("\x7fELF")) {
			t.Errorf("%s is not unpacked", m.Name)
		}
		list = append(list, m.Name)
	}
	return strings.Join(list, " ")
}

func wantBadKernel(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, ErrBadKernel) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an ErrBadKernel that says %q", err, text)
	}
}

func wantMachineFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrBadKernel) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a failure of the machine that says %q", err, text)
	}
}
