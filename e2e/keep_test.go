package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

func tool(t *testing.T, program string, args ...string) {
	t.Helper()
	path, err := initramfs.LookPath(program)
	check(t, err)
	if out, err := exec.Command(path, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

// smallImage makes an empty ext4 of 16 MiB.
func smallImage(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "base.img")
	tool(t, "mke2fs", "-q", "-t", "ext4", "-b", "4096", path, "16M")
	return path
}

// flatten reads a qcow2 image with qemu-img, having checked it.
func flatten(t *testing.T, image string) []byte {
	t.Helper()
	raw := filepath.Join(t.TempDir(), "raw")
	tool(t, "qemu-img", "check", image)
	tool(t, "qemu-img", "convert", "-O", "raw", image, raw)
	return []byte(contents(t, raw))
}

// replayed applies a kept log up to the mark "crash".
func replayed(t *testing.T, base, log string) []byte {
	t.Helper()
	disk := []byte(contents(t, base))
	entries, err := qemuhook.ParseLog([]byte(contents(t, log)))
	check(t, err)
	for _, e := range entries[:slices.IndexFunc(entries, func(e statex.Entry) bool { return e.Label == "crash" })] {
		clear(disk[e.Offset:][:e.Length])
		copy(disk[e.Offset:], e.Data)
	}
	return disk
}

func digestOf(t *testing.T, path string) [sha256.Size]byte {
	t.Helper()
	return sha256.Sum256([]byte(contents(t, path)))
}

func TestKeptStateIsTheOneThatWasJudged(t *testing.T) {
	t.Parallel()
	base := smallImage(t)
	before := digestOf(t, base)
	w := written(t, "write a 0 4k;fsync a")
	f := run(t, 1, w, "--fs", "ext4", "--image", base, "--mount-opts", "barrier=0", "--lose", "1", "--confirm", "1").find(t, "lost-data")
	if digestOf(t, base) != before {
		t.Error("--image was changed")
	}
	// The folder stands alone.
	dir := filepath.Join(t.TempDir(), "moved")
	check(t, os.CopyFS(dir, os.DirFS(f.Dir)))
	check(t, os.RemoveAll(filepath.Dir(f.Dir)))
	var stored struct {
		Version int
		Crash   struct {
			Position int
			Lost     []int `json:"lost_entries"`
		}
	}
	check(t, json.Unmarshal([]byte(contents(t, filepath.Join(dir, "finding.json"))), &stored))
	if stored.Version != 1 || len(stored.Crash.Lost) != 1 {
		t.Fatalf("want version 1 and one lost write: %+v", stored)
	}
	log, kept := filepath.Join(dir, "writes.log"), flatten(t, filepath.Join(dir, "crash.qcow2"))
	if !bytes.Equal(kept, replayed(t, base, log)) {
		t.Error("the kept state is not the log's marked prefix")
	}
	if good := flatten(t, filepath.Join(dir, "good.qcow2")); bytes.Equal(good, kept) || bytes.Equal(good, []byte(contents(t, base))) {
		t.Error("the good state is the bad one, or the base")
	}
	wantText(t, contents(t, filepath.Join(dir, "repro.c")), "--end-mark crash")
	wantText(t, contents(t, filepath.Join(dir, "report.txt")), "Subject: [BUG] ext4: "+f.Title+"\n\n", "QEMU: ", "e2fsck: ",
		"a plain cut after line 2 does not show it")
}

func TestKeepAllAgreesWithStates(t *testing.T) {
	t.Parallel()
	base := smallImage(t)
	v := run(t, 0, written(t, "write a 0 12k;fsync a"), "--fs", "ext4", "--image", base, "--lose", "0", "--keep", "all")
	images, err := filepath.Glob(filepath.Join(v.StatesDir, "*", "crash.qcow2"))
	check(t, err)
	if len(images) != int(v.States) || len(images) <= v.Writes+1 {
		t.Fatalf("%d images for %v states of %d writes", len(images), v.States, v.Writes)
	}
	log, out := filepath.Join(v.StatesDir, "writes.log"), t.TempDir()
	command(t, "states", log, "--base", base, "--out", out).expect(t, 0)
	again, err := filepath.Glob(filepath.Join(out, "*", "crash.qcow2"))
	check(t, err)
	// That log starts before the mount, so its states end with the workload's.
	for i, image := range images {
		tool(t, "qemu-img", "compare", "-q", image, again[len(again)-len(images)+i])
	}

	cut := filepath.Join(t.TempDir(), "cut.log")
	whole := strings.NewReader(contents(t, log))
	head, err := io.ReadAll(io.LimitReader(whole, whole.Size()-5000))
	check(t, err)
	check(t, os.WriteFile(cut, head, 0o644))
	wantText(t, command(t, "states", cut, "--base", base, "--out", t.TempDir()).expect(t, 0).stdout.String(), "cut off")
}
