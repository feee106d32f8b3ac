package agent

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/trace"
)

// A shape has a letter for each argument of a call:
//
//	f a descriptor    p a path    d the folder of the next path    s a string
//	n a number        m a mode    o the flags of open    x in hexadecimal    - not shown
type shape struct {
	name      string
	effect    trace.Effect
	arguments string
}

// shapeOf describes the calls that can change the disk or print.
func shapeOf(number int64) (shape, bool) {
	switch number {
	case unix.SYS_OPEN:
		return shape{"open", trace.Opens, "po"}, true
	case unix.SYS_OPENAT:
		return shape{"openat", trace.Opens, "dpo"}, true
	case unix.SYS_OPENAT2:
		return shape{"openat2", trace.Opens, "dp"}, true
	case unix.SYS_CREAT:
		return shape{"creat", trace.Opens, "p"}, true
	case unix.SYS_CLOSE:
		return shape{"close", trace.Closes, "f"}, true
	case unix.SYS_DUP2, unix.SYS_DUP3:
		return shape{"close", trace.Closes, "-f"}, true
	case unix.SYS_EXIT_GROUP:
		return shape{"exit", trace.Closes, ""}, true
	case unix.SYS_TRUNCATE:
		return shape{"truncate", trace.Truncates, "pn"}, true
	case unix.SYS_FTRUNCATE:
		return shape{"ftruncate", trace.Truncates, "fn"}, true
	case unix.SYS_WRITE:
		return shape{"write", trace.Writes, "f-n"}, true
	case unix.SYS_PWRITE64:
		return shape{"pwrite", trace.Writes, "f-nn"}, true
	case unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_PWRITEV2:
		return shape{"writev", trace.Writes, "f"}, true
	case unix.SYS_SENDFILE:
		return shape{"sendfile", trace.Writes, "f"}, true
	case unix.SYS_SPLICE:
		return shape{"splice", trace.Writes, "--f"}, true
	case unix.SYS_COPY_FILE_RANGE:
		return shape{"copy_file_range", trace.Writes, "--f"}, true
	case unix.SYS_FALLOCATE:
		return shape{"fallocate", trace.Writes, "fnnn"}, true
	case unix.SYS_SYNC_FILE_RANGE:
		return shape{"sync_file_range", trace.Writes, "fnn"}, true
	case unix.SYS_CHMOD:
		return shape{"chmod", trace.Writes, "pm"}, true
	case unix.SYS_FCHMOD:
		return shape{"fchmod", trace.Writes, "fm"}, true
	case unix.SYS_FCHMODAT:
		return shape{"fchmodat", trace.Writes, "dpm"}, true
	case unix.SYS_MMAP:
		return shape{"mmap", trace.Writes, "----f"}, true
	case unix.SYS_IOCTL: // which may do anything, such as make a snapshot
		return shape{"ioctl", trace.Names, "fx"}, true
	case unix.SYS_IO_URING_ENTER:
		return shape{"io_uring_enter", trace.Names, ""}, true
	case unix.SYS_IO_SUBMIT:
		return shape{"io_submit", trace.Writes, ""}, true
	case unix.SYS_FSYNC:
		return shape{"fsync", trace.SyncsFile, "f"}, true
	case unix.SYS_FDATASYNC:
		return shape{"fdatasync", trace.SyncsFile, "f"}, true
	case unix.SYS_SYNCFS:
		return shape{"syncfs", trace.SyncsAll, "f"}, true
	case unix.SYS_SYNC:
		return shape{"sync", trace.SyncsAll, ""}, true
	case unix.SYS_MSYNC:
		return shape{"msync", trace.SyncsRange, ""}, true
	}
	return namingShapeOf(number)
}

func namingShapeOf(number int64) (shape, bool) {
	s := shape{effect: trace.Names}
	switch number {
	case unix.SYS_RENAME:
		s.name, s.arguments = "rename", "pp"
	case unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		s.name, s.arguments = "renameat", "dpdp"
	case unix.SYS_LINK:
		s.name, s.arguments = "link", "pp"
	case unix.SYS_LINKAT:
		s.name, s.arguments = "linkat", "dpdp"
	case unix.SYS_SYMLINK:
		s.name, s.arguments = "symlink", "sp"
	case unix.SYS_SYMLINKAT:
		s.name, s.arguments = "symlinkat", "sdp"
	case unix.SYS_UNLINK:
		s.name, s.arguments = "unlink", "p"
	case unix.SYS_UNLINKAT:
		s.name, s.arguments = "unlinkat", "dp"
	case unix.SYS_MKDIR:
		s.name, s.arguments = "mkdir", "p"
	case unix.SYS_MKDIRAT:
		s.name, s.arguments = "mkdirat", "dp"
	case unix.SYS_RMDIR:
		s.name, s.arguments = "rmdir", "p"
	case unix.SYS_MKNOD:
		s.name, s.arguments = "mknod", "p"
	case unix.SYS_MKNODAT:
		s.name, s.arguments = "mknodat", "dp"
	}
	return s, s.name != ""
}

// A call is a system call under way.
type call struct {
	shape
	number    int64
	words     []string // its arguments
	files     []string // those of them that lie on the disk
	announced bool     // by an event
	creates   bool
	began     trace.Step
	flags     uint64 // of an open
	prints    bool
}

// entered decodes a call, or returns nil if it does not matter.
func (f *tracees) entered(pid int, number int64, args [6]uint64, t transfer) *call {
	s, known := shapeOf(number)
	if !known || number == unix.SYS_MMAP && !mapsForWriting(args) {
		return nil
	}
	c := &call{shape: s, number: number, began: f.step}
	f.decode(pid, c, args)
	switch number {
	case unix.SYS_CREAT:
		c.flags = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	case unix.SYS_OPENAT2: // its flags are the first member of a struct
		var flags [8]byte
		_, _ = unix.PtracePeekData(pid, uintptr(args[2]), flags[:]) // if this fails, so does the call
		c.flags = binary.LittleEndian.Uint64(flags[:])
	case unix.SYS_IO_URING_ENTER, unix.SYS_IO_SUBMIT:
		if f.surveyor != nil {
			f.surveyor.untraced = true
		}
	}
	c.creates = c.flags&unix.O_CREAT != 0 && len(c.files) > 0 && unix.Lstat(c.files[0], new(unix.Stat_t)) != nil
	if c.effect == trace.Writes && t.to != nil && !t.maps && f.synchronous[*t.to] {
		c.effect = trace.SyncsWrite
	}
	switch {
	case number == unix.SYS_EXIT_GROUP:
		c.files = f.writtenBy(pid)
	case s.effect == trace.Opens: // only the descriptor tells where a path has led
		return c
	case s.effect == trace.Closes:
		if !f.writes(pid, fmt.Sprint(int32(args[len(s.arguments)-1]))) {
			return nil
		}
	case s.arguments == "" || len(c.files) > 0:
		c.announced = true
	}
	if !c.announced && !c.prints && len(c.files) == 0 {
		return nil
	}
	return c
}

func (f *tracees) decode(pid int, c *call, args [6]uint64) {
	folder := int32(unix.AT_FDCWD)
	for i, letter := range c.arguments {
		switch arg := args[i]; letter {
		case 'd':
			folder = int32(arg)
		case 'f':
			target := f.target(pid, int32(arg))
			c.prints = c.effect == trace.Writes && strings.HasPrefix(target, "pipe:") &&
				target == f.target(1, int32(f.stdout))
			c.addPath(target)
		case 'p':
			name := readString(pid, arg)
			if path.IsAbs(name) {
				c.addPath(path.Join(hostRoot, name))
			} else {
				c.addPath(path.Join(f.target(pid, folder), name))
			}
		case 's':
			c.words = append(c.words, strconv.Quote(readString(pid, arg)))
		case 'n':
			c.words = append(c.words, fmt.Sprint(int64(arg)))
		case 'x':
			c.words = append(c.words, fmt.Sprintf("%#x", uint32(arg)))
		case 'm':
			c.words = append(c.words, fmt.Sprintf("%#o", arg&0o7777))
		case 'o':
			c.words, c.flags = append(c.words, openWords(arg)), arg
		}
	}
}

// onDisk turns a path of the guest's into one within the file system under test.
func onDisk(full string) (string, bool) {
	if full == hostRoot+workFolder {
		return ".", true
	}
	return strings.CutPrefix(full, hostRoot+workFolder+"/")
}

func (c *call) addPath(full string) {
	name, ok := onDisk(full)
	if ok {
		c.files = append(c.files, name)
	}
	c.words = append(c.words, strconv.Quote(strings.TrimPrefix(name, hostRoot)))
}

func openWords(flags uint64) string {
	words := []string{"O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE"}[flags&unix.O_ACCMODE]
	for _, flag := range []struct {
		bits uint64
		name string
	}{{unix.O_CREAT, "O_CREAT"}, {unix.O_EXCL, "O_EXCL"}, {unix.O_TRUNC, "O_TRUNC"}, {unix.O_APPEND, "O_APPEND"},
		{unix.O_SYNC, "O_SYNC"}, {unix.O_DSYNC, "O_DSYNC"}, {unix.O_DIRECT, "O_DIRECT"},
		{unix.O_TMPFILE, "O_TMPFILE"}} {
		if flags&flag.bits == flag.bits {
			words, flags = words+"|"+flag.name, flags&^flag.bits
		}
	}
	return words
}

// returned makes the event for a call that has a result, unless it turns out not to matter.
func (f *tracees) returned(pid int, c *call, result int64) *protocol.Event {
	switch {
	case c.prints:
		c.words[0], c.effect = "stdout", trace.Prints
	case c.number == unix.SYS_IOCTL && result < 0: // most programs ask whether a file is a terminal
		return nil
	case c.effect == trace.Opens:
		name, ok := onDisk(f.target(pid, int32(result)))
		if result < 0 || !ok {
			return nil
		}
		c.files, c.effect = []string{name}, f.opened(pid, int32(result), c.flags)
	case c.effect == trace.Closes:
		// A shell closes the descriptor that it has just copied, with the file still empty. No program means that tree.
		for other := range f.tasks {
			open := f.writtenBy(other)
			c.files = slices.DeleteFunc(c.files, func(name string) bool { return slices.Contains(open, name) })
		}
		if len(c.files) == 0 {
			return nil
		}
	}
	e := &protocol.Event{Stage: protocol.Returned,
		Call: trace.Call{Text: c.name + "(" + strings.Join(c.words, ", ") + ")", Paths: c.files, Began: c.began}}
	if result < 0 {
		e.Text += " fails with " + unix.ErrnoName(unix.Errno(-result))
	} else {
		e.Effect, e.Creates = c.effect, c.creates
	}
	return e
}

// opened notes how a file of the disk was opened, and returns the effect of that.
func (f *tracees) opened(pid int, fd int32, flags uint64) trace.Effect {
	key := f.inodeAt(pid, fd)
	if flags&unix.O_ACCMODE == unix.O_RDONLY || key == nil {
		return trace.Opens
	}
	f.synchronous[*key] = flags&unix.O_DSYNC != 0
	if f.surveyor != nil {
		f.surveyor.writable[*key] = true
	}
	switch {
	case flags&unix.O_TRUNC != 0:
		return trace.Truncates
	case flags&unix.O_APPEND != 0:
		return trace.Appends
	}
	return trace.Updates
}

// target returns where a task's descriptor leads, or nothing if it is not open.
func (f *tracees) target(pid int, fd int32) string {
	link := fmt.Sprint(pid, "/fd/", fd)
	if fd == unix.AT_FDCWD {
		link = fmt.Sprint(pid, "/cwd")
	}
	var buffer [unix.PathMax]byte
	n, _ := unix.Readlinkat(f.proc, link, buffer[:])
	return string(buffer[:max(n, 0)])
}

// writes says whether a task's descriptor is open for writing.
func (f *tracees) writes(pid int, fd string) bool {
	var link unix.Stat_t
	return unix.Fstatat(f.proc, fmt.Sprint(pid, "/fd/", fd), &link, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		link.Mode&unix.S_IWUSR != 0
}

// writtenBy lists the files on the disk that a task has open for writing. One that has died has none.
func (f *tracees) writtenBy(pid int) (files []string) {
	dir, err := unix.Openat(f.proc, fmt.Sprint(pid, "/fd"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(dir)
	for buffer := make([]byte, 4096); ; {
		n, _ := unix.Getdents(dir, buffer)
		if n <= 0 {
			return files
		}
		_, _, fds := unix.ParseDirent(buffer[:n], -1, nil)
		for _, fd := range fds {
			number, _ := strconv.Atoi(fd)
			if name, ok := onDisk(f.target(pid, int32(number))); ok && f.writes(pid, fd) {
				files = append(files, name)
			}
		}
	}
}

// readString returns as much of a task's string as can be read.
func readString(pid int, address uint64) string {
	var text []byte
	for len(text) < unix.PathMax {
		var word [8]byte
		at := uintptr(address) + uintptr(len(text))
		n, _ := unix.PtracePeekData(pid, at, word[:8-at%8])
		before, _, ended := bytes.Cut(word[:n], []byte{0})
		if text = append(text, before...); ended || n == 0 {
			break
		}
	}
	return string(text)
}
