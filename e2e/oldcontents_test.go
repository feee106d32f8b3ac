package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// Without delayed allocation, ext4 gives foo its blocks at once, and the fsync of bar commits them unwritten.
func TestOldContentsOfTheDiskAreSeen(t *testing.T) {
	t.Parallel()
	w := written(t, "write foo 0 8k;creat bar;fsync bar")
	quick := []string{"--fs", "ext4", "--lose", "0", "--confirm", "0"}
	f := run(t, 0, w, append(quick, "--mount-opts", "data=writeback,nodelalloc")...).find(t, "foreign-data")
	if f.Level != "advisory" || f.Title != "a file holds the disk's old contents" || f.Path != "foo" {
		t.Errorf("got %+v", f)
	}
	base, err := os.Stat(filepath.Join(f.Dir, "base.qcow2"))
	if check(t, err); base.Size() > 2<<20 {
		t.Errorf("the kept base image has %d bytes", base.Size())
	}
	wantText(t, command(t, "replay", f.Dir).expect(t, 1).stdout.String(), "the disk's old contents in the block at offset 0")
	if ordered := run(t, 0, w, append(quick, "--mount-opts", "nodelalloc")...); len(ordered.Findings) > 0 {
		t.Errorf("with data=ordered: %+v", ordered.Findings)
	}
}
