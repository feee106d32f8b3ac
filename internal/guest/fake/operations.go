package fake

import (
	"math"
	"strings"
	"syscall"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// observe runs an operation, and says what it named.
func (fs *fileSystem) observe(r protocol.Do) validfinder.Result {
	op := *r.Op
	entries := []entry{fs.entry(string(op.Path)), fs.entry(string(op.Dest))}
	subject, errno := fs.do(op, r.Index)
	result := validfinder.Result{Errno: errno, Subject: subject.id()}
	if errno == syscall.ECANCELED {
		result.Ending = op.Call.Program[0] + " exits with 1"
	}
	for _, e := range entries {
		result.Names = append(result.Names, validfinder.Name{Dir: e.dir.id(), Name: e.name, Inode: fs.inodeOf(e).id()})
	}
	if !r.Observe || !op.Modifies() {
		return result
	}
	result.Inodes, result.Wider = map[tree.ID]*tree.Inode{}, op.Call != nil
	for _, e := range entries {
		if n := fs.inodeOf(e); n != nil {
			result.Inodes[n.id()] = fs.describe(n, 0)
		}
	}
	if subject != nil {
		result.Read = tree.Range{End: math.MaxInt64}
		result.Inodes[subject.id()] = fs.describe(subject, result.Read.End)
	}
	return result
}

// do returns the inode that an operation has opened, if any. A verb that fakefs lacks fails with EOPNOTSUPP.
// Of a spec's commands, only "true" succeeds, and it knows no ioctl.
func (fs *fileSystem) do(op workload.Op, index int) (*inode, syscall.Errno) {
	first := fs.entry(string(op.Path))
	if fs.aborted && op.Modifies() {
		return nil, syscall.EROFS
	}
	switch op.Verb {
	case workload.Fail:
		return nil, 0
	case workload.Sync:
		fs.sync()
		return nil, 0
	case workload.Hold, workload.Wait:
		return nil, 0
	case workload.Close:
		if fs.handles[op.Handle] == nil {
			return nil, syscall.EBADF
		}
		delete(fs.handles, op.Handle)
		return nil, 0
	case workload.Mkdir:
		return nil, fs.link(first, fs.create(tree.Directory))
	case workload.Link:
		if fs.inodeOf(first).isDirectory() {
			return nil, syscall.EPERM
		}
		return nil, fs.link(fs.entry(string(op.Dest)), fs.inodeOf(first))
	case workload.Unlink, workload.Rmdir:
		return nil, fs.remove(first, op.Verb == workload.Rmdir)
	case workload.Rename:
		return nil, fs.rename(string(op.Path), string(op.Dest))
	case workload.Ioctl:
		if op.Call.Program == nil {
			return nil, syscall.ENOTTY
		}
		if op.Call.Program[0] != "true" {
			return nil, syscall.ECANCELED
		}
		return nil, 0
	case workload.Creat, workload.Open, workload.Write, workload.Swrite, workload.Append, workload.Atomicwrite,
		workload.Fill:
		if first.dir != nil && fs.inodeOf(first) == nil {
			if fs.Full && fs.hasUncommitted() {
				return nil, syscall.ENOSPC
			}
			first.dir.Entries[first.name] = fs.create(tree.File).Number
		}
	case workload.Truncate, workload.Chmod, workload.Setxattr, workload.Removexattr, workload.Fsync, workload.Fdatasync:
	default:
		return nil, syscall.EOPNOTSUPP
	}
	n := fs.handles[op.Handle]
	if op.Path != "" {
		n = fs.lookup(string(op.Path))
	}
	if n == nil {
		return nil, syscall.ENOENT
	}
	return n, fs.doOn(n, op, index)
}

func (fs *fileSystem) doOn(n *inode, op workload.Op, index int) syscall.Errno {
	switch op.Verb {
	case workload.Creat:
	case workload.Fill:
		fs.Full = true
	case workload.Open:
		fs.handles[op.Handle] = n
	case workload.Fsync, workload.Fdatasync:
		return fs.fsync(n)
	case workload.Chmod:
		n.Mode = n.Mode&syscall.S_IFMT | op.Mode
	case workload.Setxattr:
		n.Xattrs[op.Name] = op.Value
	case workload.Removexattr:
		if _, has := n.Xattrs[op.Name]; !has {
			return syscall.ENODATA
		}
		delete(n.Xattrs, op.Name)
	default:
		if n.isDirectory() {
			return syscall.EISDIR
		}
		return fs.changeData(n, op, index)
	}
	return 0
}

func (fs *fileSystem) changeData(n *inode, op workload.Op, index int) syscall.Errno {
	const largest = 64 * blockSize
	if op.Verb == workload.Append {
		op.Offset = n.size
	}
	if op.Offset+op.Length > largest {
		return syscall.EFBIG
	}
	if op.Verb == workload.Truncate {
		fs.truncate(n, op.Length)
		return 0
	}
	data := make([]byte, op.Length)
	var pattern [8]byte
	for i := range data {
		offset := op.Offset + int64(i)
		if i == 0 || offset%blockSize == 0 {
			pattern = op.Pattern(index, offset/blockSize)
		}
		data[i] = pattern[offset%int64(len(pattern))]
	}
	fs.write(n, op.Offset, data)
	n.moves = n.moves || op.Effect().Untorn() && !fs.has(TearsAtomic)
	if op.Effect().Persists != workload.PersistsNothing {
		return fs.fsync(n)
	}
	return 0
}

func (fs *fileSystem) link(e entry, n *inode) syscall.Errno {
	switch {
	case e.dir == nil || n == nil:
		return syscall.ENOENT
	case fs.inodeOf(e) != nil:
		return syscall.EEXIST
	}
	e.dir.Entries[e.name] = n.Number
	return 0
}

func (fs *fileSystem) remove(e entry, directory bool) syscall.Errno {
	switch n := fs.inodeOf(e); {
	case n == nil:
		return syscall.ENOENT
	case n.isDirectory() && !directory:
		return syscall.EISDIR
	case !n.isDirectory() && directory:
		return syscall.ENOTDIR
	case len(n.Entries) > 0:
		return syscall.ENOTEMPTY
	}
	delete(e.dir.Entries, e.name)
	return 0
}

func (fs *fileSystem) rename(oldName, newName string) syscall.Errno {
	from, to := fs.entry(oldName), fs.entry(newName)
	moved, replaced := fs.inodeOf(from), fs.inodeOf(to)
	switch {
	case moved == nil || to.dir == nil:
		return syscall.ENOENT
	case strings.HasPrefix(newName, oldName+"/"):
		return syscall.EINVAL
	case moved == replaced:
		return 0
	case replaced != nil:
		if errno := fs.remove(to, moved.isDirectory()); errno != 0 {
			return errno
		}
	}
	delete(from.dir.Entries, from.name)
	return fs.link(to, moved)
}

func (fs *fileSystem) hasUncommitted() (has bool) {
	fs.eachName(func(_ string, n *inode) { has = has || n.uncommitted })
	return has
}
