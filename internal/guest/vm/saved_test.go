package vm

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestSavedMemoryIsWholeAndItsZerosTakeNoRoom(t *testing.T) {
	memory := make([]byte, 8<<20+100)
	for _, at := range []int{0, 1<<20 - 1, 3<<20 + 7} {
		memory[at] = 1
	}
	path := filepath.Join(t.TempDir(), memoryFile)
	if err := writeSparse(path, bytes.NewReader(memory)); err != nil {
		t.Fatal(err)
	}
	if saved, err := os.ReadFile(path); err != nil || !bytes.Equal(saved, memory) {
		t.Errorf("the file has %d bytes that are not the %d of the memory: %v", len(saved), len(memory), err)
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Blocks*512 > 4<<20 {
		t.Errorf("the file takes %d bytes: %v", stat.Blocks*512, err)
	}
}
