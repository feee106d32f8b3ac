package agent

import (
	"fmt"
	"maps"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/trace"
)

// sources are the files of the disk whose data a process may have in its memory, or a file or pipe may hold.
type sources map[trace.FileID]bool

// A flow has the sources of each file and pipe that was written to. It tells a file that is moved or compressed
// from one that is deleted.
type flow map[inodeKey]sources

// A transfer is the inodes that one system call reads from and writes to. Either may be nil.
type transfer struct {
	from, to *inodeKey
	maps     bool // to stays writable through memory
}

// transferArguments returns which arguments of a call are the descriptors that it reads and writes, or -1.
func transferArguments(number int64, args [6]uint64) (from, to int) {
	switch number {
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_READV, unix.SYS_PREADV, unix.SYS_PREADV2,
		unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return 0, -1
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_PWRITEV2,
		unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_FALLOCATE, unix.SYS_FTRUNCATE:
		return -1, 0
	case unix.SYS_SENDFILE:
		return 1, 0
	case unix.SYS_SPLICE, unix.SYS_COPY_FILE_RANGE:
		return 0, 2
	case unix.SYS_TEE:
		return 0, 1
	case unix.SYS_IOCTL:
		if uint32(args[1]) == unix.FICLONE {
			return 2, 0
		}
	case unix.SYS_MMAP:
		if mapsForWriting(args) {
			return 4, 4
		}
		if args[3]&unix.MAP_ANONYMOUS == 0 {
			return 4, -1
		}
	}
	return -1, -1
}

func mapsForWriting(args [6]uint64) bool {
	return args[2]&unix.PROT_WRITE != 0 && args[3]&unix.MAP_SHARED != 0 && args[3]&unix.MAP_ANONYMOUS == 0
}

func (f *tracees) transferOf(pid int, number int64, args [6]uint64) (t transfer) {
	from, to := transferArguments(number, args)
	if from >= 0 {
		t.from = f.inodeAt(pid, int32(args[from]))
	}
	if to >= 0 {
		t.to, t.maps = f.inodeAt(pid, int32(args[to])), number == unix.SYS_MMAP
	}
	return t
}

// inodeAt returns the inode behind a task's descriptor, if data can pass through it.
func (f *tracees) inodeAt(pid int, fd int32) *inodeKey {
	var stat unix.Stat_t
	if unix.Fstatat(f.proc, fmt.Sprint(pid, "/fd/", fd), &stat, 0) != nil {
		return nil
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFIFO:
		return new(keyOf(&stat))
	case unix.S_IFSOCK: // the two ends of a socket have different inodes, so all sockets count as one
		return &inodeKey{}
	}
	return nil
}

// pass notes a transfer by a process that has read known. It is called when the call is entered and when it
// returns, since the reader of a pipe may return before its writer, and a survey may come in between.
func (s *surveyor) pass(t transfer, known sources) {
	if t.from != nil {
		maps.Copy(known, s.flow[*t.from])
		if f := s.files[*t.from]; f != nil {
			known[f.id] = true
		}
	}
	if t.to == nil {
		return
	}
	if f := s.files[*t.to]; f != nil {
		f.written, f.mapped = true, f.mapped || t.maps
	}
	if s.flow[*t.to] == nil {
		s.flow[*t.to] = sources{}
	}
	maps.Copy(s.flow[*t.to], known)
}
