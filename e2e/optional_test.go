package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// Debian 12 has no programs for bcachefs, so the suite's machines lack them.
func TestFolderSkipsAnOptionalFileSystemThatIsNotInstalled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, fs := range []string{"bcachefs", "ext4"} {
		check(t, os.WriteFile(filepath.Join(dir, fs+".pcw"), []byte("# fs: "+fs+"\ncreat a\nsync\n"), 0o644))
	}
	c := command(t, "run", dir, "--lose", "0").expect(t, 0)
	wantText(t, c.stderr.String(), "1 clean", "1 skipped")
	command(t, "run", filepath.Join(dir, "bcachefs.pcw")).expect(t, 3)
}
