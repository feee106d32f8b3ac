package verifier_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

const rootID tree.ID = "root"

// A node is an inode of the model. Its data, xattrs and reserved ranges are replaced, never changed, so copies share them.
type node struct {
	tree.Attributes
	entries  map[string]tree.ID
	data     []byte
	reserved []tree.Range
	stamp    validfinder.Stamp
	saved    []byte // the data from before an atomic write
}

func newNode(kind tree.Type, mode uint32) *node {
	return &node{Attributes: tree.Attributes{Type: kind, Mode: mode}, entries: map[string]tree.ID{}}
}

func (n *node) clone() *node {
	c := *n
	c.entries = maps.Clone(n.entries)
	return &c
}

// resize leaves n with data of its own.
func (n *node) resize(size int64) {
	data := make([]byte, size)
	copy(data, n.data)
	n.data = data
}

// block returns a copy of one block, with zeros past the end. A nil node has only zeros.
func (n *node) block(index int64) []byte {
	data := make([]byte, tree.BlockSize)
	if n != nil && index*tree.BlockSize < int64(len(n.data)) {
		copy(data, n.data[index*tree.BlockSize:])
	}
	return data
}

// setBlock replaces as much of a block as lies within the file.
func (n *node) setBlock(index int64, data []byte) {
	n.data = slices.Clone(n.data)
	copy(n.data[index*tree.BlockSize:], data)
}

func (n *node) inode() *tree.Inode {
	inode := &tree.Inode{Attributes: n.Attributes, Modified: n.stamp.Modified}
	inode.Size = int64(len(n.data))
	var end int64
	for ; end < inode.Size; end += tree.BlockSize {
		if b := tree.NewBlock(end/tree.BlockSize, n.block(end/tree.BlockSize)); !b.Zero() {
			b.Seal()
			inode.Blocks = append(inode.Blocks, b)
		}
	}
	for _, r := range n.reserved {
		if r.End > end {
			inode.Reserved = append(inode.Reserved, tree.Range{Start: max(r.Start, end), End: r.End})
		}
	}
	return inode
}

// A volume is every inode that the model has made, whether or not it still has a name.
type volume map[tree.ID]*node

func (v volume) clone() volume {
	c := volume{}
	for id, n := range v {
		c[id] = n.clone()
	}
	return c
}

// lookup follows no symbolic links.
func (v volume) lookup(name string) tree.ID {
	if name == "." {
		return rootID
	}
	if dir := v[v.lookup(path.Dir(name))]; dir != nil {
		return dir.entries[path.Base(name)]
	}
	return ""
}

// tree returns what can be reached from the root, with link counts that match.
func (v volume) tree() *tree.Tree {
	t := &tree.Tree{Root: rootID, Inodes: map[tree.ID]*tree.Inode{}}
	var visit func(id tree.ID)
	visit = func(id tree.ID) {
		if t.Inodes[id] != nil {
			t.Inodes[id].Links++
			return
		}
		n := v[id].inode()
		t.Inodes[id], n.Links, n.Entries = n, 1, maps.Clone(v[id].entries)
		for _, child := range n.Entries {
			visit(child)
		}
	}
	visit(rootID)
	return t
}

// A model is a file system in memory, and a validfinder.Guest. As on a real
// disk, only the root has the same ID in two runs.
type model struct {
	volume
	handles      map[workload.Handle]tree.ID
	run, created int
	subject      tree.ID // of the operation under way
	arguments    []tree.ID
}

func (m *model) Start(context.Context) error {
	root := newNode(tree.Directory, syscall.S_IFDIR|0o755)
	*m = model{volume: volume{rootID: root}, handles: map[workload.Handle]tree.ID{}, run: m.run + 1}
	return nil
}

func (m *model) Walk(context.Context) (*tree.Tree, error) { return m.tree(), nil }
func (m *model) Remount(context.Context) error            { return nil }
func (m *model) Stop(context.Context) error               { return nil }

func (m *model) Observe(_ context.Context, index int, op workload.Op) (validfinder.Result, error) {
	var names []validfinder.Name
	for _, p := range []string{string(op.Path), string(op.Dest)} {
		name := validfinder.Name{Name: path.Base(p)}
		if dir := m.lookup(path.Dir(p)); p != "" && p != "." && dir != "" && m.volume[dir].Type == tree.Directory {
			name.Dir = dir
		}
		names = append(names, name)
	}
	m.subject, m.arguments = "", nil
	result := validfinder.Result{Errno: m.execute(index, op, names[0], names[1])}
	result.Arguments, result.Stamps = m.arguments, m.stamp(index, op)
	for i, name := range names {
		names[i].Inode = m.entry(name)
	}
	result.Subject, result.Names = m.subject, names
	if op.Modifies() {
		result.Inodes, result.Read, result.Wider = map[tree.ID]*tree.Inode{}, tree.Range{End: math.MaxInt64}, op.Verb == workload.Ioctl
		for _, id := range result.Touched() {
			if id != "" {
				result.Inodes[id] = m.volume[id].inode()
			}
		}
	}
	return result, nil
}

// stamp updates and returns the times of an operation's subject. Each run has a clock of its own, with a tick a line.
func (m *model) stamp(index int, op workload.Op) []validfinder.Stamp {
	n, e := m.volume[m.subject], op.Effect()
	if n == nil || n.Type != tree.File || !op.Modifies() {
		return nil
	}
	now := tree.Time{Seconds: int64(100_000*m.run + index)}
	switch {
	case e.Attribute == workload.SetsTimes:
		n.stamp.Modified = tree.Time{Seconds: op.Seconds}
	case e.Data != workload.KeepsData || n.stamp == validfinder.Stamp{}:
		n.stamp.Modified = now
	}
	n.stamp.Changed = now
	return []validfinder.Stamp{n.stamp}
}

func (m *model) entry(name validfinder.Name) tree.ID {
	if name.Dir == "" {
		return ""
	}
	return m.volume[name.Dir].entries[name.Name]
}

func (m *model) add(n *node) tree.ID {
	m.created++
	id := tree.ID(fmt.Sprintf("%d.%d", m.run, m.created))
	m.volume[id] = n
	return id
}

func (m *model) enter(name validfinder.Name, id tree.ID) syscall.Errno {
	switch {
	case name.Dir == "" || id == "":
		return syscall.ENOENT
	case m.entry(name) != "":
		return syscall.EEXIST
	}
	m.volume[name.Dir].entries[name.Name] = id
	return 0
}

func (m *model) isDirectory(id tree.ID) bool { return id != "" && m.volume[id].Type == tree.Directory }

func (m *model) execute(index int, op workload.Op, first, second validfinder.Name) syscall.Errno {
	switch id := m.entry(first); op.Verb {
	case workload.Sync, workload.Freeze, workload.Thaw, workload.Remount, workload.Dropcaches:
		return 0
	case workload.Mkdir:
		return m.enter(first, m.add(newNode(tree.Directory, syscall.S_IFDIR|0o755)))
	case workload.Mkfifo:
		return m.enter(first, m.add(newNode(tree.Special, syscall.S_IFIFO|0o644)))
	case workload.Mknod:
		n := newNode(tree.Special, uint32(op.Effect().Makes)|0o644)
		n.Rdev = op.Effect().Rdev
		return m.enter(first, m.add(n))
	case workload.Symlink:
		n := newNode(tree.Symlink, syscall.S_IFLNK|0o777)
		n.Target = op.Value
		return m.enter(first, m.add(n))
	case workload.Link:
		if m.isDirectory(id) {
			return syscall.EPERM
		}
		return m.enter(second, id)
	case workload.Unlink, workload.Rmdir:
		if id == "" || m.isDirectory(id) != (op.Verb == workload.Rmdir) || len(m.volume[id].entries) > 0 {
			return syscall.EINVAL
		}
		delete(m.volume[first.Dir].entries, first.Name)
		return 0
	case workload.Rename, workload.Exchange, workload.Noreplace, workload.Whiteout:
		return m.rename(op, first, second)
	case workload.Close:
		delete(m.handles, op.Handle)
		return 0
	case workload.Tmpfile:
		m.subject = m.add(newNode(tree.File, syscall.S_IFREG|0o644))
		m.handles[op.Handle] = m.subject
		return 0
	case workload.Creat, workload.Open, workload.Write, workload.Append, workload.Dwrite, workload.Swrite, workload.Dswrite,
		workload.Uringwrite, workload.Aiodwrite, workload.Atomicwrite:
		if id == "" && first.Dir != "" {
			m.volume[first.Dir].entries[first.Name] = m.add(newNode(tree.File, syscall.S_IFREG|0o644))
		}
	}
	if m.subject = m.handles[op.Handle]; op.Path != "" {
		m.subject = m.lookup(string(op.Path))
	}
	// Every symbolic link of the model dangles.
	if m.subject == "" || m.volume[m.subject].Type == tree.Symlink {
		m.subject = ""
		return syscall.ENOENT
	}
	return m.executeOn(m.volume[m.subject], index, op, second)
}

func (m *model) rename(op workload.Op, from, to validfinder.Name) syscall.Errno {
	moved, replaced := m.entry(from), m.entry(to)
	within := func(a, b workload.Path) bool { return strings.HasPrefix(string(a), string(b)+"/") }
	switch {
	case moved == "" || to.Dir == "" || op.Verb == workload.Exchange && replaced == "":
		return syscall.ENOENT
	case within(op.Path, op.Dest) || within(op.Dest, op.Path):
		return syscall.EINVAL
	case op.Verb == workload.Noreplace && replaced != "":
		return syscall.EEXIST
	case moved == replaced:
		return 0
	case op.Verb == workload.Exchange:
		m.volume[from.Dir].entries[from.Name] = replaced
	case replaced != "" && (m.isDirectory(moved) != m.isDirectory(replaced) || len(m.volume[replaced].entries) > 0):
		return syscall.ENOTEMPTY
	case op.Verb == workload.Whiteout:
		m.volume[from.Dir].entries[from.Name] = m.add(newNode(tree.Special, syscall.S_IFCHR))
	default:
		delete(m.volume[from.Dir].entries, from.Name)
	}
	m.volume[to.Dir].entries[to.Name] = moved
	return 0
}

func (m *model) executeOn(n *node, index int, op workload.Op, dest validfinder.Name) syscall.Errno {
	switch op.Verb {
	case workload.Creat, workload.Utimes:
	case workload.Open:
		m.handles[op.Handle] = m.subject
	case workload.Linkfd:
		return m.enter(dest, m.subject)
	case workload.Fsync, workload.Fdatasync:
		if n.Type == tree.Special {
			return syscall.EINVAL
		}
	case workload.Chmod:
		n.Mode = n.Mode&syscall.S_IFMT | op.Mode
	case workload.Chown:
		n.UID, n.GID = op.UID, op.GID
	case workload.Setxattr, workload.Removexattr:
		n.setXattr(op.Name, op.Value)
	case workload.Ioctl:
		m.ioctl(n, strings.Fields(op.Call.Text))
	default:
		if n.Type != tree.File {
			return syscall.EINVAL
		}
		return n.changeData(index, op)
	}
	return 0
}

// setXattr takes an empty value to mean none.
func (n *node) setXattr(name, value string) {
	xattrs := map[string]string{}
	maps.Copy(xattrs, n.Xattrs)
	if xattrs[name] = value; value == "" {
		delete(xattrs, name)
	}
	if n.Xattrs = xattrs; len(xattrs) == 0 {
		n.Xattrs = nil
	}
}

func (n *node) setFlags(number string) {
	n.States = nil
	if flags, _ := strconv.ParseUint(number, 0, 64); flags != 0 {
		n.States = map[string]uint64{"inode flags": flags}
	}
}

// ioctl knows the short names of the btrfs spec, flags given as a number, FICLONE, the abort of an atomic write,
// and an exchange of whole files. Any other call changes nothing.
func (m *model) ioctl(parent *node, words []string) {
	name := path.Base(words[len(words)-1])
	switch words[0] {
	case "subvol":
		parent.entries[name] = m.add(newNode(tree.Directory, syscall.S_IFDIR|0o755))
	case "subvol-delete":
		delete(parent.entries, name)
	case "snapshot":
		parent.entries[name] = m.copyOf(m.lookup(words[1]))
	case "btrfs-send":
		parent.entries[path.Base(words[1])] = m.copyOf(m.lookup(words[1]))
	case "ioctl":
		if _, flags, ok := strings.Cut(name, "flags="); ok {
			parent.setFlags(flags)
		} else if words[1] == "FICLONE" {
			parent.data = m.volume[m.lookup(strings.TrimPrefix(name, "src="))].data
		} else if strings.HasSuffix(words[1], "_ATOMIC_WRITE") {
			parent.controlAtomicWrite(words[1])
		} else if other, ok := strings.CutPrefix(name, "file1_fd="); ok {
			m.arguments = []tree.ID{m.lookup(other)}
			parent.data, m.volume[m.lookup(other)].data = m.volume[m.lookup(other)].data, parent.data
		}
	}
}

func (n *node) controlAtomicWrite(call string) {
	switch call {
	case "F2FS_IOC_START_ATOMIC_WRITE":
		n.saved = n.data
	case "F2FS_IOC_ABORT_ATOMIC_WRITE":
		n.data = n.saved
	}
}

func (m *model) copyOf(id tree.ID) tree.ID {
	n := m.volume[id].clone()
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		n.entries[name] = m.copyOf(n.entries[name])
	}
	return m.add(n)
}

func (n *node) changeData(index int, op workload.Op) syscall.Errno {
	size, start := int64(len(n.data)), op.Offset
	if op.Verb == workload.Append {
		start = size
	}
	end := start + op.Length
	aligned := start%tree.BlockSize == 0 && end%tree.BlockSize == 0
	switch what := cmp.Or(string(op.Falloc), string(op.Verb)); {
	case what == "mwrite" && end > size, what == "collapse" && (!aligned || end >= size), what == "insert" && (!aligned || start >= size):
		return syscall.EINVAL
	case what == "msync", what == "syncrange", what == "writeback":
	case what == "truncate":
		n.resize(op.Length)
		n.reserved = nil
	case what == "keep":
		n.reserved = []tree.Range{{Start: start, End: end}}
	case what == "alloc":
		n.resize(max(size, end))
	case what == "punch":
		n.resize(size)
		clear(n.data[min(start, size):min(end, size)])
	case what == "collapse":
		n.data = slices.Concat(n.data[:start], n.data[end:])
	case what == "insert":
		n.data = slices.Concat(n.data[:start], make([]byte, op.Length), n.data[start:])
	case what == "append", strings.HasSuffix(what, "write"):
		n.resize(max(size, end))
		var pattern [8]byte
		for o := start; o < end; o++ {
			if o == start || o%tree.BlockSize == 0 {
				pattern = op.Pattern(index, o/tree.BlockSize)
			}
			n.data[o] = pattern[o%8]
		}
	default:
		panic("the model lacks " + what)
	}
	return 0
}
