package agent

import (
	"os"
	"path/filepath"
	"testing"
)

// An unmount that fails with EBUSY is the kernel's fault only if no process holds the file system.
func TestHolderOf(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "mnt"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, holds := range map[string]bool{"mnt2": false, "mnt/file": true} {
		f, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if holder := holderOf("/proc", filepath.Join(dir, "mnt")); (holder != "") != holds {
			t.Errorf("with %s open, the holder is %q", name, holder)
		}
		f.Close()
	}
}
