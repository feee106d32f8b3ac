package snapshots

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func emptyLayer(t *testing.T, size int64) string {
	t.Helper()
	path := filepath.Join(testDir(t), "empty.qcow2")
	must(t, createFile(path, 0o600, func(f *os.File) error { return WriteEmptyLayer(f, size) }))
	return path
}

func TestEmptyLayer(t *testing.T) {
	wantImage(t, emptyLayer(t, 3<<20+512), make([]byte, 3<<20+512))
	large := emptyLayer(t, 100<<30)
	qemuImg(t, "check", large)
	if size := stat(t, large).Size(); size > 512<<10 {
		t.Errorf("an empty layer has %d bytes", size)
	}
	for _, size := range []int64{-1, 0, maxSize + 1} {
		if err := WriteEmptyLayer(&smallDisk{room: 1 << 30}, size); err == nil {
			t.Errorf("size %d was accepted", size)
		}
	}
}

// The refcount blocks count themselves, which matters where the file just outgrows one.
func TestRefcountBlockBoundary(t *testing.T) {
	const overhead = 8 // the header, four L2 tables, L1, one refcount block and its table
	data := noise(refcountEntries*clusterSize, 1)
	for _, clusters := range []int{refcountEntries - overhead, refcountEntries - overhead + 1} {
		t.Run(fmt.Sprint(clusters), func(t *testing.T) {
			path, want := filepath.Join(testDir(t), baseFile), data[:clusters*clusterSize]
			must(t, writeBase(path, bytes.NewReader(want)))
			wantImage(t, path, want)
		})
	}
}

// smallDisk is full after room bytes.
type smallDisk struct{ room, writes int }

func (d *smallDisk) WriteAt(p []byte, _ int64) (int, error) {
	d.writes++
	d.room -= len(p)
	if d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(p), nil
}

func TestEmptyLayerIsTwoSmallWrites(t *testing.T) {
	disk := &smallDisk{room: 16 << 10}
	must(t, WriteEmptyLayer(disk, 320<<20))
	if disk.writes != 2 {
		t.Errorf("%d writes", disk.writes)
	}
}

func TestFullDiskIsNamed(t *testing.T) {
	for room := 0; room < 16<<10; room += clusterSize {
		if err := WriteEmptyLayer(&smallDisk{room: room}, 1<<20); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("with room for %d bytes: %v", room, err)
		}
	}
}
