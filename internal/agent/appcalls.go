package agent

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An effect is why a system call matters.
type effect int

const (
	changes effect = iota // a file's data or attributes
	names                 // changes a folder
	syncs
	truncates
	opens
	closes
)

// A shape has a letter for each argument of a call:
//
//	f a descriptor    p a path    d the folder of the next path    s a string
//	n a number        m a mode    o the flags of open              - not shown
type shape struct {
	name      string
	effect    effect
	arguments string
}

// shapeOf describes the calls that can change the disk or print.
func shapeOf(number int64) (shape, bool) {
	switch number {
	case unix.SYS_OPEN:
		return shape{"open", opens, "po"}, true
	case unix.SYS_OPENAT:
		return shape{"openat", opens, "dpo"}, true
	case unix.SYS_OPENAT2:
		return shape{"openat2", opens, "dp"}, true
	case unix.SYS_CREAT:
		return shape{"creat", opens, "p"}, true
	case unix.SYS_CLOSE:
		return shape{"close", closes, "f"}, true
	case unix.SYS_DUP2, unix.SYS_DUP3:
		return shape{"close", closes, "-f"}, true
	case unix.SYS_EXIT_GROUP:
		return shape{"exit", closes, ""}, true
	case unix.SYS_TRUNCATE:
		return shape{"truncate", truncates, "pn"}, true
	case unix.SYS_FTRUNCATE:
		return shape{"ftruncate", truncates, "fn"}, true
	case unix.SYS_WRITE:
		return shape{"write", changes, "f-n"}, true
	case unix.SYS_PWRITE64:
		return shape{"pwrite", changes, "f-nn"}, true
	case unix.SYS_WRITEV, unix.SYS_PWRITEV, unix.SYS_PWRITEV2:
		return shape{"writev", changes, "f"}, true
	case unix.SYS_SENDFILE:
		return shape{"sendfile", changes, "f"}, true
	case unix.SYS_SPLICE:
		return shape{"splice", changes, "--f"}, true
	case unix.SYS_COPY_FILE_RANGE:
		return shape{"copy_file_range", changes, "--f"}, true
	case unix.SYS_FALLOCATE:
		return shape{"fallocate", changes, "fnnn"}, true
	case unix.SYS_SYNC_FILE_RANGE:
		return shape{"sync_file_range", changes, "fnn"}, true
	case unix.SYS_CHMOD:
		return shape{"chmod", changes, "pm"}, true
	case unix.SYS_FCHMOD:
		return shape{"fchmod", changes, "fm"}, true
	case unix.SYS_FCHMODAT:
		return shape{"fchmodat", changes, "dpm"}, true
	case unix.SYS_FSYNC:
		return shape{"fsync", syncs, "f"}, true
	case unix.SYS_FDATASYNC:
		return shape{"fdatasync", syncs, "f"}, true
	case unix.SYS_SYNCFS:
		return shape{"syncfs", syncs, "f"}, true
	case unix.SYS_SYNC:
		return shape{"sync", syncs, ""}, true
	case unix.SYS_MSYNC:
		return shape{"msync", syncs, ""}, true
	}
	return namingShapeOf(number)
}

func namingShapeOf(number int64) (shape, bool) {
	s := shape{effect: names}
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
	prints    bool
}

// entered decodes a call, or returns nil if it does not matter.
func (f *family) entered(pid int, number int64, args [6]uint64) *call {
	s, known := shapeOf(number)
	if !known {
		return nil
	}
	c := &call{shape: s, number: number}
	f.decode(pid, c, args)
	switch {
	case number == unix.SYS_EXIT_GROUP:
		c.files = f.writtenBy(pid)
	case s.effect == opens: // only the descriptor tells where a path has led
		return c
	case s.effect == closes:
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

func (f *family) decode(pid int, c *call, args [6]uint64) {
	folder := int32(unix.AT_FDCWD)
	for i, letter := range c.arguments {
		switch arg := args[i]; letter {
		case 'd':
			folder = int32(arg)
		case 'f':
			target := f.target(pid, int32(arg))
			c.prints = c.effect == changes && strings.HasPrefix(target, "pipe:") && target == f.target(1, int32(f.stdout))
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
		case 'm':
			c.words = append(c.words, fmt.Sprintf("%#o", arg&0o7777))
		case 'o':
			c.words = append(c.words, openWords(arg))
			c.creates = arg&unix.O_CREAT != 0 && len(c.files) > 0 && unix.Lstat(c.files[0], new(unix.Stat_t)) != nil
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
		{unix.O_SYNC, "O_SYNC"}, {unix.O_DSYNC, "O_DSYNC"}, {unix.O_DIRECT, "O_DIRECT"}, {unix.O_TMPFILE, "O_TMPFILE"}} {
		if flags&flag.bits == flag.bits {
			words, flags = words+"|"+flag.name, flags&^flag.bits
		}
	}
	return words
}

// returned makes the event for a call that has a result, unless it turns out not to matter.
func (f *family) returned(pid int, c *call, result int64) *Event {
	switch {
	case c.prints:
		c.words[0] = "stdout"
	case c.effect == opens:
		if _, ok := onDisk(f.target(pid, int32(result))); result < 0 || !ok {
			return nil
		}
	case c.effect == closes:
		// A shell closes the descriptor that it has just copied, with the file still empty. No program means that tree.
		for other := range f.tasks {
			open := f.writtenBy(other)
			c.files = slices.DeleteFunc(c.files, func(name string) bool { return slices.Contains(open, name) })
		}
		if len(c.files) == 0 {
			return nil
		}
	}
	text := c.name + "(" + strings.Join(c.words, ", ") + ")"
	if result < 0 {
		return &Event{Stage: Returned, Text: text + " fails with " + unix.ErrnoName(unix.Errno(-result))}
	}
	return &Event{Stage: Returned, Text: text,
		Changes:  !c.prints && c.effect != syncs && (c.effect != opens || f.writes(pid, fmt.Sprint(result))),
		Metadata: c.effect == names || c.effect == syncs || c.effect == closes || c.creates, Exposes: c.effect == opens || c.effect == truncates}
}

// target returns where a task's descriptor leads, or nothing if it is not open.
func (f *family) target(pid int, fd int32) string {
	link := fmt.Sprint(pid, "/fd/", fd)
	if fd == unix.AT_FDCWD {
		link = fmt.Sprint(pid, "/cwd")
	}
	var buffer [unix.PathMax]byte
	n, _ := unix.Readlinkat(f.proc, link, buffer[:])
	return string(buffer[:max(n, 0)])
}

// writes says whether a task's descriptor is open for writing.
func (f *family) writes(pid int, fd string) bool {
	var link unix.Stat_t
	return unix.Fstatat(f.proc, fmt.Sprint(pid, "/fd/", fd), &link, unix.AT_SYMLINK_NOFOLLOW) == nil && link.Mode&unix.S_IWUSR != 0
}

// writtenBy lists the files on the disk that a task has open for writing. One that has died has none.
func (f *family) writtenBy(pid int) (files []string) {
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
