package repro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// This file follows internal/guest/agent/execute.go call for call.

// needDescriptor lists the verbs that act on an open file.
func needDescriptor() []workload.Verb {
	return []workload.Verb{
		workload.Creat, workload.Write, workload.Dwrite, workload.Swrite, workload.Dswrite, workload.Mwrite, workload.Append,
		workload.Truncate, workload.Falloc, workload.Clone, workload.Copy, workload.Read, workload.Chmod, workload.Chown,
		workload.Utimes, workload.Setxattr, workload.Removexattr, workload.Fsync, workload.Fdatasync, workload.Msync,
		workload.Syncrange, workload.Freeze, workload.Thaw, workload.Open, workload.Tmpfile, workload.Linkfd, workload.Ioctl,
	}
}

// A step is one operation being written.
type step struct {
	*program
	op     workload.Op
	index  int
	macro  string // MUST, or MAY for an operation that fails
	indent string
	opened []string
}

func (s *step) statement(format string, args ...any) { s.line(s.indent+format+";", args...) }

func (s *step) call(format string, args ...any) {
	s.statement("%s(%s)", s.macro, fmt.Sprintf(format, args...))
}

// open assigns a new descriptor to a variable. In an operation that fails, nothing is opened after the first failure.
func (s *step) open(variable, format string, args ...any) string {
	value := s.macro + "(" + fmt.Sprintf(format, args...) + ")"
	if s.fails(s.index) && len(s.opened) > 0 {
		value = s.opened[len(s.opened)-1] + " < 0 ? -1 : " + value
	}
	s.statement("%s = %s", variable, value)
	s.opened = append(s.opened, variable)
	return variable
}

func (p *program) operation(index int, op workload.Op) {
	s := &step{program: p, op: op, index: index, macro: "MUST", indent: "\t"}
	if p.fails(index) {
		s.macro = "MAY"
	}
	p.line("\t/* %d: %s */", index+1, comment(fmt.Sprintf("%.200s", op)))
	name, dest := cString(string(op.Path)), cString(string(op.Dest))
	switch op.Verb {
	case workload.Mkdir:
		s.call("mkdir(%s, 0755)", name)
	case workload.Rmdir, workload.Unlink:
		s.call("%s(%s)", op.Verb, name)
	case workload.Mkfifo:
		s.call("mkfifo(%s, 0644)", name)
	case workload.Link, workload.Rename:
		s.call("%s(%s, %s)", op.Verb, name, dest)
	case workload.Symlink:
		s.call("symlink(%s, %s)", cString(op.Value), name)
	case workload.Exchange:
		s.call("renameat2(AT_FDCWD, %s, AT_FDCWD, %s, RENAME_EXCHANGE)", name, dest)
	case workload.Sync:
		s.statement("sync()")
	case workload.Settle:
		s.statement("settle()")
	case workload.Dropcaches:
		s.call("drop_caches()")
	case workload.Remount:
		p.leave()
		s.statement("remount(%s, %s)", cString(p.Profile.Type), cString(p.Profile.MountOptions))
		p.enter("mount_point")
	case workload.Freeze, workload.Thaw:
		s.call("ioctl(%s, FI%s, 0)", s.open("fd", `open(".", O_RDONLY)`), strings.ToUpper(string(op.Verb)))
	case workload.Open, workload.Tmpfile:
		s.openHandle(name)
	case workload.Close:
		s.call("close(%s)", p.handles.variable(op.Handle))
		s.statement("%s = -1", p.handles.variable(op.Handle))
	case workload.Ioctl:
		s.ioctl(op.Call)
	default:
		s.subject(openFlags(op.Verb))
		s.onFile()
	}
	s.closeAll()
}

func (s *step) closeAll() {
	for _, variable := range s.opened {
		s.statement("close(%s)", variable)
	}
	s.opened = nil
}

func (s *step) openHandle(name string) {
	if s.op.Verb == workload.Tmpfile {
		s.statement("fd = %s(open(%s, O_RDWR | O_TMPFILE | O_NONBLOCK, 0644))", s.macro, name)
	} else {
		s.statement("fd = %s(open_widest(%s, O_CREAT))", s.macro, name)
	}
	if _, known := s.handles.names[s.op.Handle]; known {
		s.statement("replace_handle(&%s, fd)", s.handles.variable(s.op.Handle))
	} else {
		s.statement("%s = fd", s.handles.variable(s.op.Handle))
	}
}

// openFlags returns how a path is opened for a verb, and those of the flags for which even a handle is opened anew.
func openFlags(verb workload.Verb) (flags, special string) {
	switch verb {
	case workload.Creat:
		return "O_RDONLY | O_CREAT", ""
	case workload.Write:
		return "O_RDWR | O_CREAT", ""
	case workload.Append:
		special = "O_APPEND"
	case workload.Dwrite:
		special = "O_DIRECT"
	case workload.Swrite:
		special = "O_SYNC"
	case workload.Dswrite:
		special = "O_DIRECT | O_SYNC"
	case workload.Mwrite, workload.Msync, workload.Truncate, workload.Falloc:
		return "O_RDWR", ""
	default:
		return "O_RDONLY", ""
	}
	return "O_RDWR | O_CREAT | " + special, special
}

// subject leaves the operation's file in fd.
func (s *step) subject(flags, special string) {
	switch {
	case s.op.Path != "" && strings.Contains(flags, "O_CREAT"):
		s.open("fd", "open(%s, %s | O_NONBLOCK, 0644)", cString(string(s.op.Path)), flags)
	case s.op.Path != "":
		s.open("fd", "open(%s, %s | O_NONBLOCK)", cString(string(s.op.Path)), flags)
	case special != "":
		s.open("fd", "reopen(%s, O_RDWR | %s)", s.handles.variable(s.op.Handle), special)
	default:
		s.statement("fd = %s", s.handles.variable(s.op.Handle))
	}
}

func (s *step) onFile() {
	op := s.op
	data := fmt.Sprintf("PATTERN(%d)", s.index+1)
	if op.HasFill {
		data = fmt.Sprintf("0x%02x", op.Fill)
	}
	switch op.Verb {
	case workload.Write, workload.Dwrite, workload.Swrite, workload.Dswrite:
		s.call("write_data(fd, %d, %d, %s)", op.Offset, op.Length, data)
	case workload.Append:
		s.call("write_data(fd, lseek(fd, 0, SEEK_END), %d, %s)", op.Length, data)
	case workload.Mwrite:
		s.call("write_mapped(fd, %d, %d, %s)", op.Offset, op.Length, data)
	case workload.Msync:
		s.call("sync_mapped(fd, %d, %d)", op.Offset, op.Length)
	case workload.Read:
		s.call("read_data(fd, %d, %d)", op.Offset, op.Length)
	case workload.Clone, workload.Copy:
		s.call("%s_range(fd, %d, %s, %d, %d)", op.Verb, op.Offset, cString(string(op.Dest)), op.DestOffset, op.Length)
	case workload.Truncate:
		s.call("ftruncate(fd, %d)", op.Length)
	case workload.Falloc:
		s.call("fallocate(fd, %s, %d, %d)", falloc(op.Falloc).flags, op.Offset, op.Length)
	case workload.Chmod:
		s.call("fchmod(fd, %#o)", op.Mode)
	case workload.Chown:
		s.call("fchown(fd, %d, %d)", op.UID, op.GID)
	case workload.Utimes:
		s.call("set_times(fd, %d)", op.Seconds)
	case workload.Setxattr:
		s.call("fsetxattr(fd, %s, %s, %d, 0)", cString(op.Name), cString(op.Value), len(op.Value))
	case workload.Removexattr:
		s.call("fremovexattr(fd, %s)", cString(op.Name))
	case workload.Fsync, workload.Fdatasync:
		s.call("%s(fd)", op.Verb)
	case workload.Syncrange:
		s.call("sync_file_range(fd, %d, %d, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER)", op.Offset, op.Length)
	case workload.Linkfd:
		s.call(`linkat(fd, "", AT_FDCWD, %s, AT_EMPTY_PATH)`, cString(string(op.Dest)))
	case workload.Creat:
	default:
		panic("no C for the operation " + op.Verb)
	}
}

// A fallocMode is a mode as fallocate(2) takes it, and as xfs_io does.
type fallocMode struct{ flags, command string }

func falloc(mode workload.FallocMode) fallocMode {
	return map[workload.FallocMode]fallocMode{
		workload.Alloc:    {"0", "falloc"},
		workload.Keep:     {"FALLOC_FL_KEEP_SIZE", "falloc -k"},
		workload.Punch:    {"FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE", "fpunch"},
		workload.Zero:     {"FALLOC_FL_ZERO_RANGE", "fzero"},
		workload.ZeroKeep: {"FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE", "fzero -k"},
		workload.Collapse: {"FALLOC_FL_COLLAPSE_RANGE", "fcollapse"},
		workload.Insert:   {"FALLOC_FL_INSERT_RANGE", "finsert"},
	}[mode]
}

// ioctl lays the argument out as bytes, so that the program needs no header of the file system.
func (s *step) ioctl(c *workload.Call) {
	s.line("\t{")
	s.indent = "\t\t"
	for i, buffer := range c.Buffers {
		s.statement("static _Alignas(8) char arg%d[%d]", i, max(len(buffer), 1))
	}
	argument := fmt.Sprintf("%#xUL", c.Value)
	var files []string
	for i, file := range c.Files {
		if argument = fmt.Sprint("file", i); file.Path == "" {
			argument = s.handles.variable(file.Handle)
		} else {
			s.statement("int %s", argument)
		}
		files = append(files, argument)
	}
	if len(c.Buffers) > 0 {
		argument = "arg0"
		s.line("")
	}
	for i, buffer := range c.Buffers {
		s.fill(i, buffer)
	}
	for _, p := range c.Pointers {
		s.statement("put(arg%d + %d, (uintptr_t)arg%d, 8)", p.Buffer, p.Offset, p.To)
	}
	for i, file := range c.Files {
		if file.Path != "" {
			s.open(files[i], "open_widest(%s, 0)", cString(string(file.Path)))
		}
		if len(c.Buffers) > 0 {
			s.statement("put(arg%d + %d, %s, %d)", file.Buffer, file.Offset, files[i], file.Size)
		}
	}
	if s.op.Path == "" || c.ReadOnly {
		s.subject("O_RDONLY", "")
	} else {
		s.open("fd", "open_widest(%s, 0)", cString(string(s.op.Path)))
	}
	s.call("ioctl(fd, %#x, %s)", c.Request, argument)
	s.closeAll()
	s.line("\t}")
}

// fill sets what is not zero in a buffer: text as text, and the rest in aligned words.
func (s *step) fill(number int, buffer []byte) {
	const shortestText, longestText, word = 3, 64, 8
	for at := 0; at < len(buffer); {
		text := buffer[at:min(at+longestText, len(buffer))]
		if end := slices.IndexFunc(text, func(b byte) bool { return !printable(b) }); end >= 0 {
			text = text[:end]
		}
		switch {
		case buffer[at] == 0:
			at++
		case len(text) >= shortestText:
			s.statement("memcpy(arg%d + %d, %s, %d)", number, at, cString(string(text)), len(text))
			at += len(text)
		default:
			at -= at % word
			part := buffer[at:min(at+word, len(buffer))]
			value := binary.LittleEndian.Uint64(append(bytes.Clone(part), make([]byte, word)...))
			s.statement("put(arg%d + %d, %#x, %d)", number, at, value, len(part))
			at += len(part)
		}
	}
}
