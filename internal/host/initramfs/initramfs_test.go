package initramfs

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func openCache(t *testing.T) *cache.Cache {
	t.Helper()
	c, err := cache.OpenAt(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func sample(t *testing.T) Contents {
	t.Helper()
	tree := kerneltest.Files{
		"arch/x86/boot/bzImage": kerneltest.BzImage("6.12.1", nil),
		"modules.order":         []byte("a.o\nb.o\nc.o\n"),
		"a.ko":                  kerneltest.Module("depends=b"),
		"b.ko":                  kerneltest.Module(),
		"c.ko":                  kerneltest.Module(),
	}.Write(t, t.TempDir())
	k, err := kernel.Resolve(t.Context(), openCache(t), tree)
	if err != nil {
		t.Fatal(err)
	}
	return Contents{Agent: "/bin/true", Kernel: k, Modules: []string{"a"}, OptionalModules: []string{"absent"},
		Programs: []string{"mkfs.ext4"}}
}

func build(t *testing.T, c *cache.Cache, contents Contents) (Image, []byte) {
	t.Helper()
	image, err := Build(t.Context(), c, contents)
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(image.Path)
	if err != nil {
		t.Fatal(err)
	}
	return image, data
}

// unpack writes an archive's regular files to a folder, and returns that and every record.
func unpack(t *testing.T, archive []byte) (string, map[string]cpio.Info) {
	t.Helper()
	infos, regular := map[string]cpio.Info{}, kerneltest.Files{}
	err := cpio.ForEachRecord(cpio.Newc.Reader(bytes.NewReader(archive)), func(r cpio.Record) (err error) {
		if dir := path.Dir(r.Name); dir != "." && infos[dir].Mode&cpio.S_IFMT != cpio.S_IFDIR {
			t.Errorf("%s comes before its folder", r.Name)
		}
		infos[r.Name] = r.Info
		if r.Mode&cpio.S_IFMT == cpio.S_IFREG {
			regular[r.Name], err = io.ReadAll(io.NewSectionReader(r, 0, int64(r.FileSize)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return regular.Write(t, t.TempDir()), infos
}

func TestLayout(t *testing.T) {
	_, archive := build(t, openCache(t), sample(t))
	_, infos := unpack(t, archive)
	for name, mode := range map[string]uint64{
		"init":              cpio.S_IFREG | 0o755,
		"bin/mkfs.ext4":     cpio.S_IFREG | 0o755,
		"lib/libgcc_s.so.1": cpio.S_IFREG | 0o755,
		"modules/000-b.ko":  cpio.S_IFREG | 0o644,
		"modules/001-a.ko":  cpio.S_IFREG | 0o644,
		"dev/console":       cpio.S_IFCHR | 0o600,
		"mnt":               cpio.S_IFDIR | 0o755,
		"lib64":             cpio.S_IFLNK | 0o777,
	} {
		if infos[name].Mode != mode {
			t.Errorf("%s has mode %o, want %o", name, infos[name].Mode, mode)
		}
	}
	if console := infos["dev/console"]; console.Rmajor != 5 || console.Rminor != 1 {
		t.Errorf("the console is %v", console)
	}
}

func TestProgramsNeedNoLibraryOfTheHost(t *testing.T) {
	_, archive := build(t, openCache(t), sample(t))
	root, _ := unpack(t, archive)
	lib := filepath.Join(root, "lib")
	out, err := exec.Command(lib+"/ld-linux-x86-64.so.2", "--library-path", lib, "--list",
		root+"/bin/mkfs.ext4").CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("libext2fs")) {
		t.Fatalf("%v: %s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		if _, found, ok := strings.Cut(line, " => "); ok && !strings.HasPrefix(found, lib) {
			t.Errorf("not in the image: %s", line)
		}
	}
}

func TestEqualContentsGiveEqualBytes(t *testing.T) {
	contents := sample(t)
	first, firstBytes := build(t, openCache(t), contents)
	second, secondBytes := build(t, openCache(t), contents)
	if first.Key != second.Key || !bytes.Equal(firstBytes, secondBytes) {
		t.Error("two builds differ")
	}
}

func TestKeyFollowsEveryInput(t *testing.T) {
	c, contents := openCache(t), sample(t)
	own := kerneltest.Files{"tool": []byte("one")}.Write(t, t.TempDir())
	seen := map[cache.Key]bool{}
	for i, change := range []func(){
		func() {},
		func() { contents.Agent = "/bin/false" },
		func() { contents.Kernel = sample(t).Kernel },
		func() { contents.Modules = []string{"b"} },
		func() { contents.OptionalModules = []string{"c"} },
		func() { contents.Programs = []string{own + "/tool"} },
		func() { kerneltest.Files{"tool": []byte("another")}.Write(t, own) },
	} {
		change()
		image, _ := build(t, c, contents)
		if seen[image.Key] {
			t.Errorf("change %d gave an old image", i)
		}
		seen[image.Key] = true
	}
}

func TestBadContentsAreNamed(t *testing.T) {
	c, good := openCache(t), sample(t)
	bad := good
	bad.Programs = []string{"mkfs.absent"}
	_, err := Build(t.Context(), c, bad)
	if notFound, ok := errors.AsType[*NotFoundError](err); !ok || notFound.Program != "mkfs.absent" {
		t.Errorf("a missing program: %v", err)
	}
	bad.Programs = []string{"mkfs.ext4", kerneltest.Files{"mkfs.ext4": nil}.Write(t, t.TempDir()) + "/mkfs.ext4"}
	if _, err := Build(t.Context(), c, bad); err == nil || !strings.Contains(err.Error(), "both be /bin/mkfs.ext4") {
		t.Errorf("two programs of one name: %v", err)
	}
	bad = good
	bad.Modules = []string{"absent"}
	if _, err := Build(t.Context(), c, bad); !errors.Is(err, kernel.ErrBadKernel) {
		t.Errorf("a missing module: %v", err)
	}
}

func TestLookPathFindsMkfsOutsideThePath(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if path, err := LookPath("mkfs.ext4"); err != nil || !strings.HasSuffix(path, "/sbin/mkfs.ext4") {
		t.Errorf("got %q, %v", path, err)
	}
}
