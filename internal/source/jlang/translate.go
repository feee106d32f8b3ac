package jlang

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// What CrashMonkey's adapter fills in.
const (
	xattrName   = "user.xattr1"
	xattrValue  = "val1"
	msyncLength = 8192
)

// Translator turns steps into operations. It follows the tree from an empty root, so that only
// an operation that can fail is marked so: one that the tree forbids, or that needs a feature
// which a file system may lack. A call that must fail and that .pcw cannot spell, such as one
// with a negative offset, changes nothing and gives no operation.
//
// Operations go by path wherever a path leads to the open file, since valid states cost more
// to find while a handle is open. A handle is opened just before an open file loses its name.
type Translator struct {
	ops         []workload.Op
	line        int
	root        *entry
	descriptors []descriptor
	handles     int
	// unsure says that a step has gone through a special file, so that the tree is no longer known.
	unsure bool
}

// A descriptor has an entry or a handle, or neither if its open failed.
type descriptor struct {
	name   workload.Path // empty once a later open has taken the name; the file stays open
	kind   kind
	entry  *entry
	handle workload.Handle
}

// Reset starts a workload, and must come before the first Add. It overwrites what Ops returned.
func (t *Translator) Reset() {
	*t = Translator{ops: t.ops[:0], descriptors: t.descriptors[:0], root: &entry{kind: directory}}
}

// Ops returns the operations so far.
func (t *Translator) Ops() []workload.Op { return t.ops }

// Add translates a step. It fails if the step needs a descriptor that no step has opened.
func (t *Translator) Add(s Step) error {
	t.line = s.Line
	switch s.Verb {
	case Open, Opendir, Mknod:
		t.open(s)
	case Close:
		t.close(t.descriptorOf(s.Path))
	case Mkdir:
		t.create(workload.Op{Verb: workload.Mkdir, Path: s.Path}, directory)
	case Symlink:
		t.create(workload.Op{Verb: workload.Symlink, Path: s.Dest, Value: "/" + string(s.Path)}, special)
	case Unlink, Rmdir, Remove:
		t.remove(s)
	case Link:
		t.link(s)
	case Rename:
		t.rename(s)
	case Truncate:
		t.emit(workload.Op{Verb: workload.Truncate, Path: s.Path, Length: s.Length}, t.follow(s.Path).holds(regular))
	case Removexattr:
		t.emit(workload.Op{Verb: workload.Removexattr, Path: s.Path, Name: xattrName}, false)
	case Sync:
		t.emit(workload.Op{Verb: workload.Sync}, true)
	case Write, Dwrite, Mmapwrite, Falloc, Fsetxattr, Fsync, Fdatasync:
		return t.onDescriptor(s)
	case Checkpoint, None: // every point is a crash point
	}
	return nil
}

// remount closes every descriptor first, as the end of a process does.
func (t *Translator) remount(line int) {
	t.line = line
	for len(t.descriptors) > 0 {
		t.close(len(t.descriptors) - 1)
	}
	t.emit(workload.Op{Verb: workload.Remount}, true)
}

func (t *Translator) emit(op workload.Op, succeeds bool) {
	if op.Offset >= 0 && op.Length >= 0 {
		op.Line, op.MayFail = t.line, !succeeds || t.unsure
		t.ops = append(t.ops, op)
	}
}

func (t *Translator) find(p workload.Path) place {
	at, through := t.root.find(p)
	t.unsure = t.unsure || through
	return at
}

// follow looks up a path for a call that opens it.
func (t *Translator) follow(p workload.Path) place {
	at := t.find(p)
	t.unsure = t.unsure || at.holds(special)
	return at
}

// create returns nil if the operation fails.
func (t *Translator) create(op workload.Op, k kind) *entry {
	at := t.find(op.Path)
	if t.emit(op, at.free()); !at.free() {
		return nil
	}
	return at.create(k)
}

// descriptorOf returns an index, or -1.
func (t *Translator) descriptorOf(name workload.Path) int {
	return slices.IndexFunc(t.descriptors, func(d descriptor) bool { return d.name == name })
}

func (t *Translator) open(s Step) {
	if i := t.descriptorOf(s.Path); i >= 0 {
		t.descriptors[i].name = ""
	}
	d := descriptor{name: s.Path}
	switch at := t.follow(s.Path); {
	case s.Verb == Mknod:
		d.entry = t.create(workload.Op{Verb: workload.Mkfifo, Path: s.Path}, special)
	case s.Verb == Opendir && at.holds(directory), s.Verb == Open && at.holds(regular) && !t.unsure:
		d.entry = at.entry
	case s.Verb == Open && !at.holds(directory):
		d.entry = t.create(workload.Op{Verb: workload.Creat, Path: s.Path}, regular)
	}
	if d.entry == nil && t.unsure {
		// It may have worked. A name that is in no tree lets the steps that follow try.
		d.entry = &entry{name: string(s.Path), parent: t.root}
	}
	if d.entry != nil {
		d.kind = d.entry.kind
	}
	t.descriptors = append(t.descriptors, d)
}

func (t *Translator) close(i int) {
	if i < 0 {
		return
	}
	if h := t.descriptors[i].handle; h != "" {
		t.emit(workload.Op{Verb: workload.Close, Handle: h}, true)
	}
	t.descriptors = slices.Delete(t.descriptors, i, i+1)
}

// unname takes an entry out of the tree. Call it before the operation that does so is emitted.
func (t *Translator) unname(e *entry) {
	for i := range t.descriptors {
		if d := &t.descriptors[i]; d.entry == e {
			t.handles++
			t.unsure = t.unsure || e.kind == special
			d.entry, d.handle = nil, workload.Handle("f"+strconv.Itoa(t.handles))
			t.emit(workload.Op{Verb: workload.Open, Handle: d.handle, Path: e.path()}, true)
		}
	}
	e.detach()
}

func (t *Translator) remove(s Step) {
	at, verb := t.find(s.Path), workload.Unlink
	if s.Verb == Rmdir || s.Verb == Remove && at.holds(directory) {
		verb = workload.Rmdir
	}
	exists := at.dir != nil && at.entry != nil
	succeeds := exists && at.holds(directory) == (verb == workload.Rmdir) && len(at.entry.children) == 0
	if succeeds {
		t.unname(at.entry)
	}
	t.emit(workload.Op{Verb: verb, Path: s.Path}, succeeds)
}

func (t *Translator) link(s Step) {
	from, to := t.find(s.Path), t.find(s.Dest)
	succeeds := from.entry != nil && !from.holds(directory) && to.free()
	if succeeds {
		to.create(from.entry.kind).first = from.entry.first
	}
	t.emit(workload.Op{Verb: workload.Link, Path: s.Path, Dest: s.Dest}, succeeds)
}

func (t *Translator) rename(s Step) {
	from, to := t.find(s.Path), t.find(s.Dest)
	succeeds := canRename(from, to)
	// Between two names of one inode, rename does nothing.
	if succeeds && (to.entry == nil || to.entry.first != from.entry.first) {
		if to.entry != nil {
			t.unname(to.entry)
		}
		from.entry.detach()
		to.attach(from.entry)
	}
	t.emit(workload.Op{Verb: workload.Rename, Path: s.Path, Dest: s.Dest}, succeeds)
}

// directWrite closes the descriptor, and opens the path anew without creating it.
func (t *Translator) directWrite(s Step) {
	t.close(t.descriptorOf(s.Path))
	if t.follow(s.Path).holds(regular) || t.unsure {
		aligned := s.Offset%tree.BlockSize == 0 && s.Length%tree.BlockSize == 0
		t.emit(workload.Op{Verb: workload.Dswrite, Path: s.Path, Offset: s.Offset, Length: s.Length}, aligned)
	}
}

func (t *Translator) onDescriptor(s Step) error {
	i := t.descriptorOf(s.Path)
	if i < 0 {
		return fmt.Errorf("%s needs %.40q to be open; open or opendir must come first", s.Verb, s.Path)
	}
	d := t.descriptors[i]
	op := workload.Op{Handle: d.handle, Offset: s.Offset, Length: s.Length}
	switch {
	case s.Verb == Dwrite:
		t.directWrite(s)
		return nil
	case d.entry != nil:
		op.Path = d.entry.path()
	case d.handle == "":
		return nil // the open failed
	}
	t.unsure = t.unsure || d.kind == special
	as := func(verb workload.Verb) workload.Op {
		named := op
		named.Verb = verb
		return named
	}
	falloc := func(mode workload.FallocMode) {
		call := as(workload.Falloc)
		call.Falloc = mode
		t.emit(call, false)
	}
	switch s.Verb {
	case Write:
		t.emit(as(workload.Write), d.kind == regular)
	case Falloc:
		falloc(s.Mode)
	case Mmapwrite:
		falloc(workload.Alloc)
		t.emit(as(workload.Mwrite), false) // the file is long enough only if falloc worked
		op.Length = msyncLength
		t.emit(as(workload.Msync), d.kind == regular)
	case Fsetxattr:
		op.Name, op.Value = xattrName, xattrValue
		t.emit(as(workload.Setxattr), false)
	case Fsync:
		t.emit(as(workload.Fsync), true)
	case Fdatasync:
		t.emit(as(workload.Fdatasync), true)
	}
	return nil
}
