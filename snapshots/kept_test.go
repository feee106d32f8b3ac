package snapshots

import (
	"bytes"
	"os"
	"testing"
)

func TestImagesRefusesABaseThatNamesAnotherFile(t *testing.T) {
	disk := bytes.NewReader(make([]byte, 2*clusterSize))
	store, err := Open(t.TempDir(), disk)
	must(t, err)
	defer store.Close()
	dir, err := store.Keep("a", disk, nil)
	must(t, err)
	base, crash, err := Images(dir, 0)
	must(t, err)
	layer, err := os.ReadFile(crash)
	must(t, err)
	for _, content := range [][]byte{layer, layer[:10]} {
		must(t, os.Remove(base))
		must(t, os.WriteFile(base, content, 0o666))
		if _, _, err := Images(dir, 0); err == nil {
			t.Errorf("a base of %d bytes passes", len(content))
		}
	}
}
