package snapshots

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const workPrefix = ".powercut-work-"

// workDir is a Store's hidden folder for its template and for states that are not whole yet.
// The Store holds a lock on it, which the kernel drops however the process ends: a work folder
// that can be locked has no owner.
type workDir struct {
	path string
	lock *os.File // nil where the file system has no locks; nothing is swept there
}

func newWorkDir(parent string) (*workDir, error) {
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, err
	}
	// The lock on parent keeps another Store from sweeping the new folder before it is locked.
	if guard := lockDir(parent, unix.LOCK_EX); guard != nil {
		defer unlockDir(guard)
		sweep(parent)
	}
	path, err := os.MkdirTemp(parent, workPrefix)
	if err != nil {
		return nil, err
	}
	return &workDir{path: path, lock: lockDir(path, unix.LOCK_EX)}, nil
}

// remove needs no root on btrfs either: since Linux 4.18 rmdir removes an emptied subvolume.
func (w *workDir) remove() error {
	defer unlockDir(w.lock)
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
		if lock := lockDir(path, unix.LOCK_EX|unix.LOCK_NB); lock != nil {
			_ = (&workDir{path: path, lock: lock}).remove()
		}
	}
}

// lockDir returns nil if the lock cannot be had.
func lockDir(path string, how int) *os.File {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	for {
		err := unix.Flock(int(f.Fd()), how)
		if err == nil {
			return f
		}
		if !errors.Is(err, unix.EINTR) {
			unlockDir(f)
			return nil
		}
	}
}

func unlockDir(lock *os.File) {
	if lock != nil {
		_ = lock.Close() // nothing was written through it
	}
}
