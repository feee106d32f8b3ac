package generator_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/workload"
)

// host runs operations in the current directory, without ever waiting for the disk.
type host struct {
	handles map[workload.Handle]int
	largest int64 // of the sizes that files have had
}

func newHost(t *testing.T) *host {
	t.Chdir(t.TempDir())
	h := &host{handles: map[workload.Handle]int{}}
	t.Cleanup(func() {
		for _, fd := range h.handles {
			unix.Close(fd)
		}
	})
	return h
}

func (h *host) run(op workload.Op) error {
	name, dest := string(op.Path), string(op.Dest)
	switch op.Verb {
	case workload.Sync, workload.Freeze, workload.Thaw, workload.Dropcaches, workload.Remount:
		return nil
	case workload.Mkdir:
		return unix.Mkdir(name, 0o755)
	case workload.Rmdir:
		return unix.Rmdir(name)
	case workload.Unlink:
		return unix.Unlink(name)
	case workload.Mkfifo:
		return unix.Mkfifo(name, 0o644)
	case workload.Symlink:
		return unix.Symlink(op.Value, name)
	case workload.Link:
		return unix.Link(name, dest)
	case workload.Rename:
		return unix.Rename(name, dest)
	case workload.Exchange:
		return unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, dest, unix.RENAME_EXCHANGE)
	case workload.Noreplace:
		return unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, dest, unix.RENAME_NOREPLACE)
	case workload.Mknod:
		return makeSocket(name)
	case workload.Whiteout:
		if err := unix.Rename(name, dest); err != nil {
			return err
		}
		return makeSocket(name)
	case workload.Close:
		fd, ok := h.handles[op.Handle]
		if !ok {
			return unix.EBADF
		}
		delete(h.handles, op.Handle)
		return unix.Close(fd)
	}
	fd, err := h.open(op)
	if err != nil {
		return err
	}
	if op.Verb == workload.Open || op.Verb == workload.Tmpfile {
		if old, ok := h.handles[op.Handle]; ok {
			unix.Close(old)
		}
		h.handles[op.Handle] = fd
		return nil
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	h.largest = max(h.largest, stat.Size)
	return runOn(fd, &stat, op)
}

// makeSocket stands in for a device node on the host: it cannot be opened either, and needs no privilege.
func makeSocket(name string) error { return unix.Mknod(name, unix.S_IFSOCK|0o644, 0) }

func (h *host) open(op workload.Op) (int, error) {
	if op.Path == "" {
		fd, ok := h.handles[op.Handle]
		if !ok {
			return -1, unix.EBADF
		}
		return unix.Dup(fd)
	}
	flags := unix.O_RDONLY
	switch op.Verb {
	case workload.Creat, workload.Open, workload.Write, workload.Swrite, workload.Dwrite, workload.Dswrite, workload.Append,
		workload.Uringwrite, workload.Uringdwrite, workload.Aiowrite, workload.Aiodwrite, workload.Atomicwrite:
		flags = unix.O_RDWR | unix.O_CREAT
	case workload.Mwrite, workload.Msync, workload.Truncate, workload.Falloc:
		flags = unix.O_RDWR
	case workload.Tmpfile:
		flags = unix.O_RDWR | unix.O_TMPFILE
	}
	fd, err := unix.Open(string(op.Path), flags|unix.O_NONBLOCK, 0o644)
	if op.Verb == workload.Open && errors.Is(err, unix.EISDIR) {
		return unix.Open(string(op.Path), unix.O_RDONLY, 0)
	}
	return fd, err
}

func runOn(fd int, stat *unix.Stat_t, op workload.Op) (err error) {
	self := fmt.Sprint("/proc/self/fd/", fd)
	switch op.Verb {
	case workload.Creat:
	case workload.Fsync, workload.Fdatasync:
		if stat.Mode&unix.S_IFMT == unix.S_IFIFO {
			return unix.EINVAL
		}
	case workload.Write, workload.Swrite, workload.Dwrite, workload.Dswrite,
		workload.Uringwrite, workload.Uringdwrite, workload.Aiowrite, workload.Aiodwrite, workload.Atomicwrite:
		_, err = unix.Pwrite(fd, make([]byte, op.Length), op.Offset)
	case workload.Append:
		_, err = unix.Pwrite(fd, make([]byte, op.Length), stat.Size)
	case workload.Mwrite:
		if op.Offset+op.Length > stat.Size {
			return unix.ENXIO
		}
		_, err = unix.Pwrite(fd, make([]byte, op.Length), op.Offset)
	case workload.Read, workload.Msync, workload.Syncrange, workload.Writeback:
		_, err = unix.Pread(fd, make([]byte, op.Length), op.Offset)
	case workload.Truncate:
		return unix.Ftruncate(fd, op.Length)
	case workload.Falloc:
		return unix.Fallocate(fd, map[workload.FallocMode]uint32{
			workload.Keep:     unix.FALLOC_FL_KEEP_SIZE,
			workload.Punch:    unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE,
			workload.Zero:     unix.FALLOC_FL_ZERO_RANGE,
			workload.ZeroKeep: unix.FALLOC_FL_ZERO_RANGE | unix.FALLOC_FL_KEEP_SIZE,
			workload.Collapse: unix.FALLOC_FL_COLLAPSE_RANGE,
			workload.Insert:   unix.FALLOC_FL_INSERT_RANGE,
		}[op.Falloc], op.Offset, op.Length)
	case workload.Clone, workload.Copy:
		return copyRange(fd, op)
	case workload.Chmod:
		return unix.Fchmod(fd, op.Mode)
	case workload.Chown:
		return unix.Fchown(fd, os.Getuid(), os.Getgid()) // any other owner needs root
	case workload.Utimes:
		return unix.Utimes(self, []unix.Timeval{{Sec: op.Seconds}, {Sec: op.Seconds}})
	case workload.Setxattr:
		return unix.Fsetxattr(fd, op.Name, []byte(op.Value), 0)
	case workload.Removexattr:
		return unix.Fremovexattr(fd, op.Name)
	case workload.Linkfd:
		return unix.Linkat(unix.AT_FDCWD, self, unix.AT_FDCWD, string(op.Dest), unix.AT_SYMLINK_FOLLOW)
	default:
		panic("no interpreter for " + op.Verb)
	}
	return err
}

// copyRange stands in for clone too, which few hosts support.
func copyRange(source int, op workload.Op) error {
	dest, err := unix.Open(string(op.Dest), unix.O_RDWR|unix.O_CREAT|unix.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	defer unix.Close(dest)
	_, err = unix.CopyFileRange(source, &op.Offset, dest, &op.DestOffset, int(op.Length), 0)
	return err
}
