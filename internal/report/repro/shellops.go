package repro

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

func scratch(name string) string {
	if name == "." {
		return "$SCRATCH_MNT"
	}
	return "$SCRATCH_MNT/" + shellWord(name)
}

// fillByte is the test's data for an operation: xfs_io writes one byte, not the workload's pattern.
func fillByte(index int, op workload.Op) byte {
	if op.HasFill {
		return op.Fill
	}
	return byte(1 + (0xa0+index)%255)
}

// xattrName is for setfattr, which, unlike getfattr, takes a backslash in a name for the start of an escape.
func xattrName(name string) string { return shellWord(strings.ReplaceAll(name, `\`, `\134`)) }

func (s *script) operation(index int, op workload.Op) {
	command := s.command(index, op)
	switch {
	case command == "":
		s.line("# No effect: %s", comment(op.String()))
	case s.fails(index):
		s.line("{ %s; } >>$seqres.full 2>&1 # fails", strings.TrimSuffix(command, " >>$seqres.full"))
	default:
		s.line("%s", command)
	}
}

// command returns an operation in shell, or nothing if it has no effect.
func (s *script) command(index int, op workload.Op) string {
	name, dest := scratch(string(op.Path)), scratch(string(op.Dest))
	switch op.Verb {
	case workload.Mkdir, workload.Rmdir, workload.Unlink:
		return fmt.Sprint(op.Verb, " ", name)
	case workload.Mkfifo:
		s.require("_require_mknod")
		return "mkfifo " + name
	case workload.Link:
		s.require("_require_hardlinks")
		return fmt.Sprintf("ln -T %s %s", name, dest)
	case workload.Symlink:
		s.require("_require_symlinks")
		return fmt.Sprintf("ln -sT -- %s %s", shellWord(op.Value), name)
	case workload.Rename:
		// mv refuses what it takes for one file under two names.
		if op.Path != op.Dest && !slices.ContainsFunc(s.ops()[:index], makesLink) {
			return fmt.Sprintf("mv -fT %s %s", name, dest)
		}
		s.require("_require_test_program renameat2")
		return fmt.Sprintf("$here/src/renameat2 %s %s", name, dest)
	case workload.Exchange:
		s.require(". ./common/renameat2", "_require_renameat2 exchange")
		return fmt.Sprintf("$here/src/renameat2 -x %s %s", name, dest)
	case workload.Sync:
		return "_scratch_sync"
	case workload.Freeze:
		return "xfs_freeze -f $SCRATCH_MNT"
	case workload.Thaw:
		return "xfs_freeze -u $SCRATCH_MNT"
	case workload.Settle:
		return ": settle" // only where the spec has no background work
	case workload.Dropcaches:
		return "echo 3 >/proc/sys/vm/drop_caches"
	case workload.Remount:
		return "_scratch_cycle_mount"
	case workload.Open:
		return fmt.Sprintf("open_handle %s %s", s.handles.variable(op.Handle), name)
	case workload.Tmpfile:
		s.require(`_require_xfs_io_command "-T"`)
		return fmt.Sprintf("open_tmpfile %s %s", s.handles.variable(op.Handle), name)
	case workload.Close:
		return "close_handle " + s.handles.variable(op.Handle)
	}
	if op.Path == "" {
		// A handle that is not open must not stand for the folder of descriptors.
		if name = "/proc/$$/fd/$" + s.handles.variable(op.Handle); s.fails(index) {
			name = "/proc/$$/fd/${" + s.handles.variable(op.Handle) + ":-none}"
		}
	}
	return s.onFile(index, op, name)
}

func makesLink(op workload.Op) bool {
	return op.Verb == workload.Link || op.Verb == workload.Linkfd || op.Verb == workload.Symlink
}

// xfsIO runs commands on a file that is opened with some of xfs_io's one-letter flags.
func (s *script) xfsIO(flags, file string, commands ...string) string {
	if s.uses(workload.Mkfifo) {
		flags += "n"
	}
	line := "$XFS_IO_PROG"
	if flags != "" {
		line += " -" + flags
	}
	if strings.Contains(flags, "f") {
		line += " -m 0644"
	}
	return line + each(commands, func(c string) string { return ` -c "` + c + `"` }, "") + " " + file
}

func (s *script) requireCommand(command string) {
	s.require("_require_xfs_io_command " + each(strings.Fields(command), func(w string) string { return `"` + w + `"` }, " "))
}

func (s *script) onFile(index int, op workload.Op, file string) string {
	const quiet, mostAtOnce = " >>$seqres.full", 4 << 20
	span, atOnce := fmt.Sprint(op.Offset, " ", op.Length), min(max(op.Length, 1), mostAtOnce)
	start := op.Offset - op.Offset%tree.BlockSize
	mapped := fmt.Sprint(start, " ", op.Offset+op.Length-start)
	switch op.Verb {
	case workload.Creat:
		return s.xfsIO("rf", file, "quit")
	case workload.Write, workload.Append, workload.Dwrite, workload.Swrite, workload.Dswrite:
		flags := "f" + map[workload.Verb]string{workload.Append: "a", workload.Dwrite: "d", workload.Swrite: "s", workload.Dswrite: "ds"}[op.Verb]
		if strings.Contains(flags, "d") {
			s.require("_require_odirect")
		}
		return s.xfsIO(flags, file, fmt.Sprintf("pwrite -S 0x%02x -b %d %s", fillByte(index, op), atOnce, span)) + quiet
	case workload.Mwrite, workload.Msync:
		if op.Length == 0 || s.fails(index) {
			return ""
		} else if op.Verb == workload.Msync {
			return s.xfsIO("", file, "mmap -rw "+mapped, "msync -s "+mapped)
		}
		return s.xfsIO("", file, "mmap -rw "+mapped, fmt.Sprintf("mwrite -S 0x%02x %s", fillByte(index, op), span))
	case workload.Read:
		return s.xfsIO("r", file, fmt.Sprintf("pread -b %d %s", atOnce, span)) + quiet
	case workload.Clone, workload.Copy:
		return s.copyFrom(index, op, file) + quiet
	case workload.Truncate:
		return s.xfsIO("", file, fmt.Sprint("truncate ", op.Length))
	case workload.Falloc:
		s.requireCommand(falloc(op.Falloc).command)
		return s.xfsIO("", file, falloc(op.Falloc).command+" "+span)
	case workload.Fsync, workload.Fdatasync:
		return s.xfsIO("r", file, string(op.Verb))
	case workload.Syncrange:
		s.requireCommand("sync_range")
		return s.xfsIO("r", file, "sync_range -abw "+span)
	case workload.Linkfd:
		s.require("_require_hardlinks")
		return fmt.Sprintf("ln -LT %s %s", file, scratch(string(op.Dest)))
	}
	return s.onAttributes(op, file)
}

func (s *script) copyFrom(index int, op workload.Op, source string) string {
	name, redirection := source, ""
	if op.Path != "" && !plainWord(string(op.Path)) {
		// xfs_io would split the name into words.
		name, redirection = "/proc/self/fd/9", " 9<"+source
	}
	command := fmt.Sprintf("reflink %s %d %d %d", name, op.Offset, op.DestOffset, op.Length)
	if op.Verb == workload.Copy {
		s.requireCommand("copy_range")
		if command = fmt.Sprintf("copy_range -s %d -d %d ", op.Offset, op.DestOffset); op.Length > 0 {
			command += fmt.Sprintf("-l %d ", op.Length)
		}
		command += name
	} else if !s.fails(index) {
		s.require(". ./common/reflink", "_require_scratch_reflink")
	}
	dest := scratch(string(op.Dest))
	line := s.xfsIO("f", dest, command) + redirection
	if s.fails(index) {
		return fmt.Sprintf("[ -e %s ] && %s && [ -f %[1]s ] && %[3]s", source, s.xfsIO("f", dest, "quit"), line)
	}
	return line
}

func (s *script) onAttributes(op workload.Op, file string) string {
	switch op.Verb {
	case workload.Chmod:
		s.require("_require_chmod")
		// With fewer than five digits, chmod keeps a directory's set-ID bits.
		return fmt.Sprintf("chmod %05o %s", op.Mode, file)
	case workload.Chown:
		s.require("_require_chown")
		owner := strings.ReplaceAll(fmt.Sprintf("+%d:+%d", op.UID, op.GID), fmt.Sprint("+", uint32(math.MaxUint32)), "")
		return fmt.Sprintf("chown %s %s", shellWord(strings.TrimSuffix(owner, ":")), file)
	case workload.Utimes:
		return fmt.Sprintf("touch -c -d @%d %s", op.Seconds, file)
	case workload.Removexattr:
		s.require(". ./common/attr", "_require_attrs")
		return fmt.Sprintf("$SETFATTR_PROG -x %s %s", xattrName(op.Name), file)
	case workload.Setxattr:
		s.require(". ./common/attr", "_require_attrs")
		value := " -v " + op.Value
		if op.Value == "" {
			value = ""
		} else if op.Value[0] == '0' || !plainWord(op.Value) {
			value = " -v 0s" + base64.StdEncoding.EncodeToString([]byte(op.Value))
		}
		return fmt.Sprintf("$SETFATTR_PROG -n %s%s %s", xattrName(op.Name), value, file)
	}
	panic("no shell for the operation " + op.Verb)
}
