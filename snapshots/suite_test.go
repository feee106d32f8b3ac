package snapshots

import (
	"bytes"
	"cmp"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lima-vm/go-qcow2reader"
)

// The same tests serve both kinds of Store. They take from the environment:
//
//	SNAPSHOTS_TEST_DIR       the folder to work in; default: a temporary one
//	SNAPSHOTS_TEST_KIND      "folders" or "subvolumes": what Open must choose there
//	SNAPSHOTS_TEST_QEMU_IMG  "off" in a guest without qemu-img: go-qcow2reader alone reads the images
//
// With -short, qemu-img is off too.

func testDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp(cmp.Or(os.Getenv("SNAPSHOTS_TEST_DIR"), os.TempDir()), "snapshots")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func openStore(t *testing.T, dir string, base Image) *Store {
	t.Helper()
	s, err := Open(dir, base)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	if want := Kind(os.Getenv("SNAPSHOTS_TEST_KIND")); want != "" && s.Kind() != want {
		t.Fatalf("the store keeps %s, want %s", s.Kind(), want)
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int, seed byte) []byte {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

func usesQemuImg() bool { return !testing.Short() && os.Getenv("SNAPSHOTS_TEST_QEMU_IMG") != "off" }

func qemuImg(t *testing.T, args ...string) {
	t.Helper()
	if !usesQemuImg() {
		return
	}
	if out, err := exec.CommandContext(t.Context(), "qemu-img", args...).CombinedOutput(); err != nil {
		t.Fatalf("qemu-img %v: %v\n%s", args, err, out)
	}
}

// wantImage checks that two independent readers find want, padded to whole sectors, in path.
func wantImage(t *testing.T, path string, want []byte) {
	t.Helper()
	want = slices.Concat(want, make([]byte, -len(want)&511))
	f, err := os.Open(path)
	must(t, err)
	img, err := qcow2reader.Open(f)
	must(t, err)
	got := make([]byte, img.Size())
	_, err = io.ReadFull(io.NewSectionReader(img, 0, img.Size()), got)
	must(t, err)
	must(t, img.Close())
	if !bytes.Equal(got, want) {
		t.Fatalf("%s: its %d bytes differ from the %d expected", path, len(got), len(want))
	}

	raw := filepath.Join(t.TempDir(), "want")
	must(t, os.WriteFile(raw, want, 0o600))
	qemuImg(t, "check", "-f", "qcow2", path)
	qemuImg(t, "compare", "-f", "qcow2", "-F", "raw", path, raw)
	must(t, os.Remove(raw))
}

func wantKept(t *testing.T, dir string, base, state []byte) {
	t.Helper()
	wantImage(t, filepath.Join(dir, "base.qcow2"), base)
	wantImage(t, filepath.Join(dir, "crash.qcow2"), state)
}

func wantNames(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

func stat(t *testing.T, elem ...string) os.FileInfo {
	t.Helper()
	info, err := os.Stat(filepath.Join(elem...))
	must(t, err)
	return info
}
