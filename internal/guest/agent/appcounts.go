package agent

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// eachOfType opens, in order, all that has a type. A running program may remove a name meanwhile.
func eachOfType(fileType fs.FileMode, visit func(path string, fd int) error) error {
	return filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fileType {
			var fd int
			if fd, err = openQuietly(path); err == nil {
				err = errors.Join(visit(path, fd), unix.Close(fd))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return refused("read", path, err)
	})
}

// syncFolders does what a periodic commit does: names reach the disk, while data may stay in memory.
func syncFolders() error {
	return eachOfType(fs.ModeDir, func(_ string, fd int) error { return unix.Fsync(fd) })
}

func (a *agent) countBytes() (files trace.Tree, err error) {
	seen := map[tree.ID]bool{}
	err = eachOfType(0, func(path string, fd int) error {
		id, err := a.identify(fd, "")
		if err != nil || seen[id] {
			return err
		}
		f := &trace.File{Path: path}
		seen[id], files = true, append(files, f)
		return a.count(fd, &f.Counts)
	})
	return files, err
}

// count takes holes for zeros without reading them.
func (a *agent) count(fd int, counts *trace.Counts) error {
	size, err := unix.Seek(fd, 0, unix.SEEK_END)
	if err != nil {
		return err
	}
	err = eachData(fd, size, a.buffer, func(_ int64, data []byte) { counts.Add(data) })
	counts[0] += size - counts.Size()
	return err
}
