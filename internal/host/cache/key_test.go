package cache

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestKeysTellBoundaries(t *testing.T) {
	seen := map[Key]bool{}
	for _, parts := range [][]string{nil, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"a\x00b"}} {
		if seen[KeyOf(parts...)] {
			t.Errorf("%q has the key of an earlier list", parts)
		}
		seen[KeyOf(parts...)] = true
	}
}

func TestStampFollowsSizeTimeAndInode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	put := func(path, text string, second int64) error {
		return errors.Join(os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, time.Time{}, time.Unix(second, 0)))
	}
	var previous string
	stampChanges := func(change string, changeErr error) {
		t.Helper()
		stamp, err := FileStamp(path)
		err = errors.Join(changeErr, err)
		if err != nil || stamp == previous {
			t.Errorf("a new %s: stamp %q, %v", change, stamp, err)
		}
		previous = stamp
	}
	stampChanges("file", put(path, "a", 1))
	stampChanges("size", put(path, "ab", 1))
	stampChanges("time", put(path, "ab", 2))
	stampChanges("inode", errors.Join(put(path+"2", "ab", 2), os.Rename(path+"2", path)))
}
