package baseimage

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs QEMU's programs")
	}
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

// setUp moves to an empty folder and returns an empty cache.
func setUp(t *testing.T) *cache.Cache {
	t.Helper()
	t.Chdir(t.TempDir())
	c, err := cache.OpenAt(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func wantContent(t *testing.T, c *cache.Cache, path string, want []byte) *Image {
	t.Helper()
	img, err := Open(t.Context(), c, path)
	must(t, err)
	t.Cleanup(func() { must(t, img.Close()) })
	got := make([]byte, img.Size())
	_, err = img.ReadAt(got, 0)
	must(t, err)
	byName, err := os.ReadFile(img.Path)
	must(t, err)
	if !bytes.Equal(got, want) || !bytes.Equal(byName, want) || !filepath.IsAbs(img.Path) {
		t.Fatalf("%s, opened as %s, does not hold the %d bytes expected", path, img.Path, len(want))
	}
	if _, err := img.File.WriteAt([]byte{1}, 0); err == nil {
		t.Fatal("the image can be written to")
	}
	return img
}

func TestRawIsUsedInPlace(t *testing.T) {
	c := setUp(t)
	must(t, os.WriteFile("disk", []byte("raw"), 0o600))
	first := wantContent(t, c, "disk", []byte("raw"))
	must(t, os.WriteFile("disk", []byte("other"), 0o600))
	second := wantContent(t, c, "disk", []byte("other"))
	if first.ID == second.ID || filepath.Base(first.Path) != "disk" {
		t.Errorf("IDs %s and %s, path %s", first.ID, second.ID, first.Path)
	}
}

func TestQcow2ChainIsConvertedOncePerVersion(t *testing.T) {
	c := setUp(t)
	const top = "-top: a,b.qcow2" // looks like an option, and like a protocol
	want := bytes.Repeat([]byte{1}, 1<<20)
	must(t, os.WriteFile("bottom", want, 0o600))
	run(t, "qemu-img", "create", "-f", "qcow2", "-b", "bottom", "-F", "raw", "layer")
	run(t, "qemu-io", "-c", "write -z 0 64k", "layer")
	must(t, os.Rename("layer", top))
	before, err := os.ReadFile(top)
	must(t, err)
	clear(want[:64<<10])

	first, again := wantContent(t, c, top, want), wantContent(t, c, top, want)
	if first.Path != again.Path || first.ID != again.ID {
		t.Errorf("converted to both %s and %s", first.Path, again.Path)
	}
	want[len(want)-1] = 2
	must(t, os.WriteFile("new", want, 0o600))
	must(t, os.Rename("new", "bottom"))
	if wantContent(t, c, top, want).ID == first.ID {
		t.Error("the ID ignores the backing file")
	}
	if after, err := os.ReadFile(top); err != nil || !bytes.Equal(before, after) {
		t.Errorf("the user's image changed; error %v", err)
	}
}

func TestUnusableImages(t *testing.T) {
	c := setUp(t)
	must(t, os.WriteFile("empty", nil, 0o600))
	must(t, os.WriteFile("damaged", []byte("QFI\xfband no header"), 0o600))
	must(t, syscall.Mkfifo("pipe", 0o600))
	run(t, "qemu-img", "create", "-f", "qcow2", "-u", "-b", "gone", "-F", "raw", "orphan", "1M")
	for path, want := range map[string]string{
		"missing": "no such file", "empty": "it is empty", ".": "neither a file", "pipe": "neither a file",
		"damaged": "qcow2", "orphan": "gone",
	} {
		if _, err := Open(t.Context(), c, path); !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestMissingQemuImgIsNotTheImagesFault(t *testing.T) {
	c := setUp(t)
	run(t, "qemu-img", "create", "-f", "qcow2", "disk", "1M")
	t.Setenv("PATH", t.TempDir())
	_, err := Open(t.Context(), c, "disk")
	if err == nil || errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), "qemu-utils") {
		t.Errorf("got %v", err)
	}
}
