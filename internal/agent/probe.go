package agent

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"
)

const (
	probeDir  = ".powercut-probe"
	probeFile = probeDir + "/file"
	// roomy is the free space above which "no space left" is not to be believed.
	roomy = 8 << 20
)

// probe creates and writes a file among what was recovered, and then removes everything.
func (a *agent) probe() error {
	if err := a.attach(a.mounted, unix.MS_REMOUNT); err != nil {
		return refused("remount read-write", "", err)
	}
	if err := a.tryFile(); err != nil {
		return err
	}
	protected, err := a.empty(".", ".", 0)
	if err := errors.Join(err, unix.Chdir("/")); err != nil || !protected {
		return err
	}
	return a.tryFile()
}

func (a *agent) tryFile() error {
	err := a.createAndRemove()
	var r refusal
	if !errors.As(err, &r) {
		return err
	}
	var space unix.Statfs_t
	full := r.Errno == unix.ENOSPC && unix.Statfs(".", &space) == nil && (int64(space.Bavail)*space.Bsize < roomy || space.Files > 0 && space.Ffree < 2)
	if full || r.Errno == unix.EPERM || r.Errno == unix.EDQUOT {
		// The workload filled the disk or locked the root. Leave no half-made probe.
		_, _ = unix.Unlink(probeFile), unix.Rmdir(probeDir)
		return nil
	}
	return err
}

func (a *agent) createAndRemove() error {
	if err := unix.Mkdir(probeDir, 0o755); err != nil {
		return refused("mkdir", probeDir, err)
	}
	fd, err := unix.Open(probeFile, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o644)
	if err != nil {
		return refused("create", probeFile, err)
	}
	_, err = unix.Write(fd, a.buffer[:5000])
	if err := errors.Join(err, unix.Close(fd)); err != nil {
		return refused("write", probeFile, err)
	}
	if err := unix.Unlink(probeFile); err != nil {
		return refused("unlink", probeFile, err)
	}
	return refused("rmdir", probeDir, unix.Rmdir(probeDir))
}

// empty removes all that is in a directory. It says whether something had to stay because it
// is protected: immutable, or in a read-only snapshot. If instead the whole file system has
// gone read-only, the file that probe creates next shows it.
func (a *agent) empty(dir, full string, depth int) (protected bool, err error) {
	if depth > maxDepth {
		return false, refused("rmdir", full, unix.ELOOP)
	}
	err = eachEntry(dir, a.buffer, func(name string) error {
		call, err := "unlink", unix.Unlink(name)
		if errors.Is(err, unix.EISDIR) {
			here, openErr := unix.Open(".", unix.O_PATH, 0)
			if openErr != nil {
				return openErr
			}
			defer unix.Close(here)
			kept, emptyErr := a.empty(name, path.Join(full, name), depth+1)
			if protected = protected || kept; kept || emptyErr != nil {
				return emptyErr
			}
			call, err = "rmdir", unix.Unlinkat(here, name, unix.AT_REMOVEDIR)
		}
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EROFS) {
			protected = true
			return nil
		}
		return refused(call, path.Join(full, name), err)
	})
	return protected, err
}
