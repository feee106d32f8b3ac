package agent

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

// ampleSpace is the number of free bytes from which on ENOSPC counts as a fault of the file system.
const ampleSpace = 8 << 20

// probe creates and writes a file among what was recovered, and then removes everything.
func (a *agent) probe() error {
	if err := a.unprotect(); err != nil {
		return err
	}
	written, err := a.tryFile()
	if err != nil {
		return err
	}
	protected, err := a.empty(".", ".", 0)
	if err := errors.Join(err, unix.Chdir("/")); err != nil || written && !protected {
		return err
	}
	_, err = a.tryFile()
	return err
}

// tryFile says whether it could write. It is no fault if the workload has filled the disk or locked the root.
func (a *agent) tryFile() (written bool, err error) {
	dir := ".powercut-probe"
	for unix.Lstat(dir, new(unix.Stat_t)) == nil {
		dir += "_"
	}
	if a.mounted.Flat {
		err = a.writeAndRemove(dir)
	} else {
		err = a.createAndRemove(dir)
	}
	var r refusal
	var space unix.Statfs_t
	if !errors.As(err, &r) || unix.Statfs(".", &space) != nil {
		return err == nil, err
	}
	full := r.Errno == unix.ENOSPC &&
		(int64(space.Bavail)*space.Bsize < ampleSpace || space.Files > 0 && space.Ffree < 2)
	locked := r.Errno == unix.EPERM || r.Errno == unix.ENOKEY ||
		r.Errno == unix.EROFS && space.Flags&unix.ST_RDONLY == 0
	if full || locked || r.Errno == unix.EDQUOT {
		return false, nil
	}
	return false, err
}

func (a *agent) createAndRemove(dir string) error {
	if err := unix.Mkdir(dir, 0o755); err != nil {
		return refused("mkdir", dir, err)
	}
	if err := a.writeAndRemove(dir + "/file"); err != nil {
		return err
	}
	return refused("rmdir", dir, unix.Rmdir(dir))
}

func (a *agent) writeAndRemove(file string) error {
	fd, err := unix.Open(file, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return refused("create", file, err)
	}
	// Only writeback gets as far as the allocator.
	_, err = unix.Write(fd, a.buffer[:5000])
	if err == nil {
		err = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	}
	if err := errors.Join(err, unix.Close(fd)); err != nil {
		return refused("write", file, err)
	}
	return refused("unlink", file, unix.Unlink(file))
}

// empty removes all that is in a directory. It says whether something had to stay because it
// is protected: immutable, a mount point, or in a read-only snapshot. If instead the whole file system has
// gone read-only, the file that probe creates next shows it.
func (a *agent) empty(dir, full string, depth int) (protected bool, err error) {
	if depth > maxDepth {
		return false, refused("rmdir", full, unix.ELOOP)
	}
	err = eachEntry(dir, a.buffer, func(name string) error {
		mounted := false
		call, err := "unlink", unix.Unlink(name)
		if errors.Is(err, unix.EISDIR) {
			here, openErr := unix.Open(".", unix.O_PATH, 0)
			if openErr != nil {
				return openErr
			}
			defer unix.Close(here)
			kept, emptyErr := a.empty(name, path.Join(full, name), depth+1)
			protected = protected || kept
			if kept || emptyErr != nil {
				return emptyErr
			}
			call, err = "rmdir", unix.Unlinkat(here, name, unix.AT_REMOVEDIR)
			mounted = errors.Is(err, unix.EBUSY) && a.mounted.Mounter != nil
		}
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EROFS) || mounted {
			protected = true
			return nil
		}
		return refused(call, path.Join(full, name), err)
	})
	return protected, err
}
