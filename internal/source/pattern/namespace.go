package pattern

import (
	"path"
	"strings"

	"github.com/powercut/powercut/workload"
)

// An inode has only its identity and, for a directory, its names.
type inode struct{ entries map[string]*inode }

// A namespace follows the names and handles of a workload, with no file system.
// It takes a name that it does not know for one that an ioctl has made, or that the disk had before.
type namespace struct {
	root    *inode
	handles map[workload.Handle]*inode
	unknown map[workload.Path]bool
}

// A use is the inodes of one operation.
type use struct {
	// file is that of Op.Path or Op.Handle, and dest the one that Op.Dest had or has been created with.
	// Either may be nil. others are those in an ioctl's argument.
	file, dest *inode
	others     []*inode
	// dirs are the directories on the way to them.
	dirs []*inode
	// creates says that it has made a name which was missing.
	creates bool
}

func (u use) inodes() (all []*inode) {
	for _, n := range append([]*inode{u.file, u.dest}, u.others...) {
		if n != nil {
			all = append(all, n)
		}
	}
	return all
}

func newInode() *inode { return &inode{entries: map[string]*inode{}} }

func newNamespace() *namespace {
	return &namespace{newInode(), map[workload.Handle]*inode{}, map[workload.Path]bool{}}
}

// find returns the inodes from the root to a path, or nil if there is no such path.
func (ns *namespace) find(p string) []*inode {
	way := []*inode{ns.root}
	if p == "." {
		return way
	}
	for name := range strings.SplitSeq(p, "/") {
		next := way[len(way)-1].entries[name]
		if next == nil {
			return nil
		}
		way = append(way, next)
	}
	return way
}

// entry returns the directory that holds a path, and the name in it.
func (ns *namespace) entry(p workload.Path, u *use) (dir *inode, name string) {
	dir = ns.existing(workload.Path(path.Dir(string(p))), u)
	u.dirs = append(u.dirs, dir)
	return dir, path.Base(string(p))
}

// existing returns the inode of a path that an operation needs.
func (ns *namespace) existing(p workload.Path, u *use) *inode {
	n, isNew := ns.open(p, u)
	if isNew {
		ns.unknown[p] = true
	}
	return n
}

// open returns the inode of a path, which it makes if there is none.
func (ns *namespace) open(p workload.Path, u *use) (n *inode, isNew bool) {
	if p == "." {
		return ns.root, false
	}
	dir, name := ns.entry(p, u)
	if isNew = dir.entries[name] == nil; isNew {
		dir.entries[name] = newInode()
	}
	return dir.entries[name], isNew
}

// set makes a path lead to an inode, or with nil to nothing. It returns the inode that the path had.
func (ns *namespace) set(p workload.Path, n *inode, u *use) (old *inode) {
	dir, name := ns.entry(p, u)
	old, dir.entries[name] = dir.entries[name], n
	return old
}

// apply does an operation that succeeds.
func (ns *namespace) apply(op workload.Op) (u use) {
	e := op.Effect()
	switch {
	case op.Path == "":
		u.file = ns.handles[op.Handle]
	case e.MakesUnnamed():
		dir := ns.existing(op.Path, &u)
		u.file, u.dirs = newInode(), append(u.dirs, dir)
	case e.Path == workload.OpenedOrCreated || e.Path == workload.Created && !e.Moves():
		u.file, u.creates = ns.open(op.Path, &u)
	default:
		u.file = ns.existing(op.Path, &u)
	}
	if e.Handle == workload.OpensHandle {
		ns.handles[op.Handle] = u.file
	}
	if op.Call != nil {
		ns.applyCall(op.Call, &u)
	}
	ns.changeNames(op, &u)
	return u
}

func (ns *namespace) applyCall(call *workload.Call, u *use) {
	for _, arg := range call.Files {
		n := ns.handles[arg.Handle]
		if arg.Path != "" {
			n = ns.existing(arg.Path, u)
		}
		u.others = append(u.others, n)
	}
}

func (ns *namespace) changeNames(op workload.Op, u *use) {
	e := op.Effect()
	if e.Path == workload.GetsDest {
		ns.existing(op.Dest, u)
	}
	switch e.Dest {
	case workload.OpenedOrCreated:
		u.dest, u.creates = ns.open(op.Dest, u)
	case workload.GetsSource:
		u.dest = ns.set(op.Dest, u.file, u)
	}
	switch {
	case e.Moves() && u.dest == u.file: // rename(2) leaves two links of one inode as they are
	case e.Path == workload.Removed:
		ns.set(op.Path, nil, u)
	case e.Path == workload.GetsDest:
		ns.set(op.Path, u.dest, u)
	case e.Path == workload.Created && e.Moves():
		ns.set(op.Path, newInode(), u)
	}
}

// Unknown returns the paths that some operations need, but that none of them has made.
// It leaves out the operations that may fail.
func Unknown(ops []workload.Op) map[workload.Path]bool {
	ns := newNamespace()
	for _, op := range ops {
		if !op.MayFail {
			ns.apply(op)
		}
	}
	return ns.unknown
}
