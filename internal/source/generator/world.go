package generator

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

type kind int

const (
	absent kind = iota
	regular
	directory
	fifo
	symlink     // always dangling
	placeholder // what the copy of a volume has in place of a nested one; nothing works on it
)

// inodeID is an index into world.inodes.
type inodeID int

// none is what a missing name or handle gives. Its inode is absent.
const none inodeID = 0

type inode struct {
	kind     kind
	size     size
	xattrs   []string // shared between worlds, so replaced and never changed
	linkable bool     // made by tmpfile, and never named yet

	volume   inodeID // that it was made in
	resource string  // set if it is itself a volume
	locked   bool    // an ioctl may have made it refuse changes
}

// A world is one possible tree, with the handles open on it.
type world struct {
	inodes  []inode
	names   map[workload.Path]inodeID
	handles map[workload.Handle]inodeID
	issued  []issue           // shared between worlds, like xattrs
	saved   map[string]*world // by actions; shared too
}

func newWorld() *world {
	w := &world{inodes: []inode{none: {}}, names: map[workload.Path]inodeID{}, handles: map[workload.Handle]inodeID{}}
	w.names["."] = w.add(inode{kind: directory})
	return w
}

func (w *world) clone() *world {
	return &world{inodes: slices.Clone(w.inodes), names: maps.Clone(w.names), handles: maps.Clone(w.handles), issued: w.issued, saved: w.saved}
}

func (w *world) sameNames(other *world) bool {
	return maps.Equal(w.names, other.names) && maps.Equal(w.handles, other.handles)
}

// apply does to w what op does to a real tree, and reports whether it succeeds.
func (w *world) apply(op workload.Op) bool {
	switch op.Verb {
	case workload.Sync, workload.Freeze, workload.Dropcaches, workload.Remount:
		return true
	case workload.Creat:
		return w.inodes[w.openOrCreate(op.Path)].kind == regular
	case workload.Mkdir:
		return w.create(op.Path, directory)
	case workload.Mkfifo:
		return w.create(op.Path, fifo)
	case workload.Symlink:
		return w.create(op.Path, symlink)
	case workload.Rmdir, workload.Unlink:
		ok := w.removable(op.Path, op.Verb == workload.Rmdir)
		if ok {
			delete(w.names, op.Path)
		}
		return ok
	case workload.Link, workload.Linkfd:
		return w.link(w.subject(op), op.Dest)
	case workload.Rename:
		return w.rename(op.Path, op.Dest)
	case workload.Exchange:
		return w.names[op.Path] != none && w.names[op.Dest] != none && w.swap(op.Path, op.Dest)
	case workload.Open:
		return w.open(op.Handle, op.Path)
	case workload.Tmpfile:
		ok := w.kindAt(op.Path) == directory
		if ok {
			w.handles[op.Handle] = w.add(inode{kind: regular, linkable: true, volume: w.volumeAt(op.Path)})
		}
		return ok
	case workload.Close:
		ok := w.handles[op.Handle] != none
		delete(w.handles, op.Handle)
		return ok
	case workload.Fsync, workload.Fdatasync, workload.Chmod, workload.Chown, workload.Utimes,
		workload.Setxattr, workload.Removexattr:
		return w.inodes[w.subject(op)].applyMetadata(op)
	}
	return w.applyData(op)
}

func (n *inode) applyMetadata(op workload.Op) bool {
	if n.kind != regular && n.kind != directory {
		return false
	}
	i := slices.Index(n.xattrs, op.Name)
	switch {
	case op.Verb == workload.Setxattr && i < 0:
		n.xattrs = append(slices.Clone(n.xattrs), op.Name)
	case op.Verb == workload.Removexattr && i < 0:
		return false
	case op.Verb == workload.Removexattr:
		n.xattrs = slices.Delete(slices.Clone(n.xattrs), i, i+1)
	}
	return true
}

func (w *world) add(n inode) inodeID {
	w.inodes = append(w.inodes, n)
	return inodeID(len(w.inodes) - 1)
}

func (w *world) subject(op workload.Op) inodeID {
	if op.Path != "" {
		return w.names[op.Path]
	}
	return w.handles[op.Handle]
}

func (w *world) kindAt(p workload.Path) kind { return w.inodes[w.names[p]].kind }

// paths lists, in order, the names of inodes of these kinds.
func (w *world) paths(kinds ...kind) []workload.Path {
	return slices.DeleteFunc(sortedKeys(w.names), func(p workload.Path) bool { return !slices.Contains(kinds, w.kindAt(p)) })
}

func (w *world) vacant(p workload.Path) bool {
	return w.names[p] == none && w.kindAt(parent(p)) == directory
}

func (w *world) create(p workload.Path, k kind) bool {
	ok := w.vacant(p)
	if ok {
		w.names[p] = w.add(inode{kind: k, volume: w.volumeAt(parent(p))})
	}
	return ok
}

func (w *world) openOrCreate(p workload.Path) inodeID {
	w.create(p, regular)
	return w.names[p]
}

func (w *world) open(h workload.Handle, p workload.Path) bool {
	id := w.openOrCreate(p)
	if id == none || w.inodes[id].kind == symlink {
		return false
	}
	w.handles[h] = id
	return true
}

func (w *world) removable(p workload.Path, asDirectory bool) bool {
	for name := range w.names {
		if below(name, p) {
			return false
		}
	}
	return p != "." && w.names[p] != none && (w.kindAt(p) == directory) == asDirectory
}

func (w *world) named(id inodeID) bool { return w.pathOf(id) != "" }

func (w *world) link(id inodeID, to workload.Path) bool {
	n := &w.inodes[id]
	if n.kind == directory || n.kind == placeholder || !w.named(id) && !n.linkable || !w.vacant(to) || !w.mayHold(to, id) {
		return false
	}
	w.names[to], n.linkable = id, false
	return true
}

func (w *world) rename(from, to workload.Path) bool {
	switch {
	case w.names[from] == none, from == ".", to == ".":
		return false
	case w.names[from] == w.names[to]:
		return true // rename(2) leaves two links to one file as they are
	case !w.vacant(to) && !w.removable(to, w.kindAt(from) == directory), !w.swap(from, to):
		return false
	}
	delete(w.names, from)
	return true
}

// swap exchanges two subtrees, unless one holds the other.
func (w *world) swap(a, b workload.Path) bool {
	if a == "." || b == "." || below(a, b) || below(b, a) {
		return false
	}
	if !w.mayHold(b, w.names[a]) || w.names[b] != none && !w.mayHold(a, w.names[b]) {
		return false
	}
	swapped := make(map[workload.Path]inodeID, len(w.names))
	for p, id := range w.names {
		if p == a || below(p, a) {
			p = b + p[len(a):]
		} else if p == b || below(p, b) {
			p = a + p[len(b):]
		}
		swapped[p] = id
	}
	w.names = swapped
	return true
}

func parent(p workload.Path) workload.Path { return workload.Path(path.Dir(string(p))) }

// child is the entry of dir that has the last name of like.
func child(dir, like workload.Path) workload.Path {
	return workload.Path(path.Join(string(dir), path.Base(string(like))))
}

func below(p, dir workload.Path) bool { return strings.HasPrefix(string(p), string(dir)+"/") }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
