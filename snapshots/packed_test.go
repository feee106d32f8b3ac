package snapshots

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func packed(t *testing.T, disk []byte) (*Packed, string) {
	t.Helper()
	path := filepath.Join(testDir(t), baseFile)
	must(t, createFile(path, 0o600, func(f *os.File) error { return Pack(f, bytes.NewReader(disk)) }))
	f, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	p, err := OpenPacked(f)
	must(t, err)
	return p, path
}

func TestPackedDiskReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	blocks := [][]byte{make([]byte, clusterSize), noise(clusterSize, 1), noise(clusterSize, 2)}
	var disk []byte
	for range 40 {
		run := []int{1, 2, 3, tableEntries + 7}[random.IntN(4)]
		disk = append(disk, bytes.Repeat(blocks[random.IntN(len(blocks))], run)...)
	}
	disk = disk[:len(disk)-sectorSize]
	p, path := packed(t, disk)
	wantImage(t, path, disk)
	for range 300 {
		off := random.IntN(len(disk))
		got := bytes.Repeat([]byte{1}, 1+random.IntN(1<<random.IntN(23)))
		want := disk[off:min(off+len(got), len(disk))]
		n, err := p.ReadAt(got, int64(off))
		if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (n < len(got)) {
			t.Fatalf("%d bytes at %d: got %d, or wrong ones, and error %v", len(got), off, n, err)
		}
		if skipped := disk[off:min(p.NextData(int64(off)), p.Size())]; !allZero(skipped) {
			t.Fatalf("NextData(%d) skips data", off)
		}
	}
}

func TestPatternTakesLittleRoomAndStaysWritable(t *testing.T) {
	disk := bytes.Repeat([]byte("pattern!"), 32<<20/8)
	_, path := packed(t, disk)
	if size := stat(t, path).Size(); size > int64(len(disk)/200) {
		t.Errorf("a disk of %d bytes takes %d", len(disk), size)
	}
	// QEMU must not write through to the blocks that share a cluster with this one.
	layer := filepath.Join(filepath.Dir(path), crashFile)
	changed := bytes.Clone(disk)
	copy(changed, noise(clusterSize, 1))
	must(t, writeCrash(layer, baseFile, bytes.NewReader(disk), bytes.NewReader(changed), []int64{0}))
	if usesQemuImg() {
		qemuImg(t, "commit", layer)
		wantImage(t, path, changed)
	}
}

func TestCutOffPackedFileIsNoShortDisk(t *testing.T) {
	p, path := packed(t, noise(4*clusterSize, 1))
	must(t, os.Truncate(path, 2*clusterSize))
	_, readErr := p.ReadAt(make([]byte, clusterSize), 0)
	_, openErr := OpenPacked(p.file)
	for _, err := range []error{readErr, openErr} {
		if err == nil || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), path+" is damaged") {
			t.Errorf("got %v", err)
		}
	}
}
