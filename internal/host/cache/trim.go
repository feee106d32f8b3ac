package cache

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/powercut/powercut/internal/base/filelock"
)

// Trim removes the entries of a kind other than the keep most recently used
// and those that any process holds. What it cannot remove waits for a later call.
func (c *Cache) Trim(kind string, keep int) {
	entries, err := os.ReadDir(filepath.Join(c.root, kind))
	if err != nil || len(entries) <= keep {
		return
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos[min(keep, len(infos)):] {
		c.evict(filepath.Join(c.root, kind, info.Name()))
	}
}

// evict removes an entry unless it is held.
func (c *Cache) evict(dir string) {
	held, _ := tryLock(dir, filelock.Exclusive)
	if held == nil {
		return
	}
	defer held.Release()
	c.remove(dir)
}

// remove renames before it deletes, so that nobody finds half an entry.
func (c *Cache) remove(dir string) {
	trash := filepath.Join(c.work(), "trash-"+rand.Text())
	if os.Rename(dir, trash) == nil {
		discard(trash)
	}
}

// sweep removes what dead processes left in the work folder.
func (c *Cache) sweep() {
	entries, _ := os.ReadDir(c.work())
	for _, entry := range entries {
		path := filepath.Join(c.work(), entry.Name())
		if held, _ := tryLock(path, filelock.Exclusive); held != nil {
			discard(path)
			held.Release()
		}
	}
}

// discard removes something in the work folder. If that fails, the next sweep tries again.
func discard(path string) { _ = os.RemoveAll(path) }

func discardContents(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		discard(filepath.Join(dir, entry.Name()))
	}
}
