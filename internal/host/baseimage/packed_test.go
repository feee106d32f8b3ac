package baseimage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/tree"
)

func TestKeptImageStaysSmallInTheCache(t *testing.T) {
	if testing.Short() {
		t.Skip("needs qemu-img")
	}
	c := setUp(t)
	const size = 16 << 20
	must(t, Pack("base.qcow2", io.NewSectionReader(tree.OldDisk{}, 0, size)))
	img, err := OpenSmall(t.Context(), c, "base.qcow2")
	must(t, err)
	defer img.Close()
	got, err := io.ReadAll(io.NewSectionReader(img, 3, img.Size()))
	must(t, err)
	if !bytes.Equal(got, bytes.Repeat([]byte("\x00OLDDISK"), size/8)[3:]) {
		t.Error("the image does not hold the pattern")
	}
	files, err := os.ReadDir(filepath.Dir(img.Path))
	must(t, err)
	for _, file := range files {
		if info, err := file.Info(); err != nil || info.Size() > size/100 {
			t.Errorf("%s is large, or: %v", file.Name(), err)
		}
	}
}

func TestHolesOfARawFileAreSkipped(t *testing.T) {
	c := setUp(t)
	const size = 8 << 20
	must(t, os.WriteFile("disk", []byte("data"), 0o600))
	must(t, os.Truncate("disk", size))
	img, err := Open(t.Context(), c, "disk")
	must(t, err)
	defer img.Close()
	if first, rest := img.NextData(0), img.NextData(size/2); first != 0 || rest != size {
		t.Errorf("data at %d and at %d", first, rest)
	}
}

func TestQcow2InsideQcow2IsRefused(t *testing.T) {
	c := setUp(t)
	run(t, "qemu-img", "create", "-f", "qcow2", "inner", "1M")
	run(t, "qemu-img", "convert", "-f", "raw", "-O", "qcow2", "inner", "outer")
	if _, err := Open(t.Context(), c, "outer"); !errors.Is(err, ErrUnusable) {
		t.Errorf("got %v", err)
	}
}
