package snapshots

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/internal/base/filelock"
)

const workPrefix = ".powercut-work-"

// workDir is a Store's hidden folder for its template and for states that are not whole yet.
// The Store holds a lock on it, which the kernel drops however the process ends: a work folder
// that can be locked has no owner.
type workDir struct {
	path string
	lock *filelock.Lock // nil where the file system has no locks; nothing is swept there
}

func newWorkDir(parent string) (*workDir, error) {
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, err
	}
	// The lock on parent keeps another Store from sweeping the new folder before it is locked.
	if guard, err := filelock.Wait(parent, filelock.Exclusive); err == nil {
		defer guard.Release()
		sweep(parent)
	}
	path, err := os.MkdirTemp(parent, workPrefix)
	if err != nil {
		return nil, err
	}
	lock, _ := filelock.Wait(path, filelock.Exclusive) // the folder can be used without it
	return &workDir{path: path, lock: lock}, nil
}

// remove needs no root on btrfs either: since Linux 4.18 rmdir removes an emptied subvolume.
func (w *workDir) remove() error {
	defer w.lock.Release()
	return os.RemoveAll(w.path)
}

// sweep removes the work folders that have no owner. What it cannot list or remove, another
// user's for one, does no harm where it is.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), workPrefix) {
			continue
		}
		path := filepath.Join(parent, e.Name())
		if lock, err := filelock.Try(path, filelock.Exclusive); err == nil {
			_ = (&workDir{path: path, lock: lock}).remove()
		}
	}
}
