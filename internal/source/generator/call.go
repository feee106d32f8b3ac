package generator

import (
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

// The resources whose meaning docs/specs.md fixes. Any other descriptor is a volume.
const (
	anyFile   = "fd"
	plainFile = "fd_file"
	anyDir    = "fd_dir"
	rootDir   = "fd_root"

	fileOffset  = "file_offset"
	fileLength  = "file_length"
	blockOffset = "block_offset"
	blockCount  = "block_count"
)

// A call is an ioctl in its long spelling.
type call struct {
	specs.Ioctl
	on     workload.Word
	fields []field
}

type field struct{ name, value string }

// issue records a call, for those that must come after it.
type issue struct {
	name   string
	inode  inodeID
	handle workload.Handle
}

// callOf returns false unless op is an ioctl that the spec describes.
func (g *Generator) callOf(op workload.Op) (call, bool) {
	words := g.spec.Expand(op)
	if words == nil {
		return call{}, false
	}
	c := call{Ioctl: g.calls[string(words[0])], on: words[1]}
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(string(word), "=")
		c.fields = append(c.fields, field{name, value})
	}
	return c, true
}

func (c call) words() []workload.Word {
	words := []workload.Word{workload.Word(workload.Ioctl), workload.Word(c.Name), c.on}
	for _, f := range c.fields {
		words = append(words, workload.Word(f.name+"="+f.value))
	}
	return words
}

func (c call) value(name string) string {
	if i := slices.IndexFunc(c.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return c.fields[i].value
	}
	return ""
}

// filenameField is the name of the field that Makes and Removes refer to.
func filenameField(decl specs.Ioctl) string {
	for _, f := range decl.Fields() {
		if text, ok := f.Type.(*syzlang.String); ok && text.Filename || f.IsPath() {
			return f.Name
		}
	}
	return ""
}

// isPath reports whether a field is a whole path, from the root, and not a name or a descriptor.
func isPath(decl specs.Ioctl, name string) bool {
	return slices.ContainsFunc(decl.Fields(), func(f syzlang.Field) bool { return f.Name == name && f.IsPath() })
}

// locks reports whether the call may make its file refuse changes. One that takes flags does so only if some are set.
func (c call) locks() bool {
	flags := slices.DeleteFunc(slices.Clone(c.Fields()), func(f syzlang.Field) bool {
		_, ok := f.Type.(*syzlang.Flags)
		return !ok
	})
	return c.Locks && (len(flags) == 0 || slices.ContainsFunc(flags, func(f syzlang.Field) bool {
		return c.value(f.Name) != "" && c.value(f.Name) != "0"
	}))
}

// mayUnlock reports whether op is a call that locks its own file, or follows one that does.
func (g *Generator) mayUnlock(op workload.Op) bool {
	c, ok := g.callOf(op)
	locksOwnFile := func(decl specs.Ioctl) bool { return decl.Locks && decl.Makes == "" }
	return ok && slices.ContainsFunc(g.chain(c.Ioctl), locksOwnFile)
}

// applyCall does to w what an ioctl does, and reports whether it succeeds. c and op are the same call.
func (w *fsTree) applyCall(c call, op workload.Op) bool {
	id := w.subject(op)
	if !w.is(id, c.On) || !w.hasBefore(c.Ioctl, op.Handle) {
		return false
	}
	for _, f := range op.Call.Files {
		if !w.is(w.subject(workload.Op{Path: f.Path, Handle: f.Handle}), anyFile) {
			return false
		}
	}
	if c.Inherited && !w.setPolicy(id, c) {
		return false
	}
	changed := id
	if c.Makes != "" || c.Removes != "" {
		entry, ok := w.applyToEntry(c, w.pathOf(id))
		if changed = w.names[entry]; !ok {
			return false
		}
	}
	if c.Locks && changed != none {
		w.inodes[changed].locked = c.locks()
	}
	w.issued = append(slices.Clip(w.issued), issue{c.Name, id, op.Handle})
	return true
}

// entry returns the name that c makes or removes if it is issued on dir.
func (c call) entry(dir workload.Path) (workload.Path, bool) {
	name := c.value(filenameField(c.Ioctl))
	if isPath(c.Ioctl, filenameField(c.Ioctl)) {
		dir, name = parent(workload.Path(name)), path.Base(name)
	}
	if dir == "" || slices.Contains([]string{"", ".", ".."}, name) || strings.Contains(name, "/") {
		return "", false
	}
	return child(dir, workload.Path(name)), true
}

func (w *fsTree) applyToEntry(c call, dir workload.Path) (entry workload.Path, ok bool) {
	entry, ok = c.entry(dir)
	switch {
	case !ok:
		return "", false
	case c.Removes != "":
		return entry, w.removeVolume(entry, c.Removes)
	case c.Copies == "":
		return entry, w.makeVolume(entry, c.Makes, "")
	}
	source := w.inodeOf(workload.Word(c.value(c.Copies)))
	like := w.pathOf(source)
	return entry, like != "" && w.is(source, c.Makes) && w.makeVolume(entry, c.Makes, like)
}

// hasBefore reports whether all that decl must come after has been issued.
func (w *fsTree) hasBefore(decl specs.Ioctl, h workload.Handle) bool {
	return !slices.ContainsFunc(decl.After, func(name string) bool {
		return !slices.ContainsFunc(w.issued, func(i issue) bool {
			return i.name == name && (!decl.Handle || i.handle == h && i.inode == w.handles[h])
		})
	})
}

// is reports whether a descriptor of the inode is such a resource.
func (w *fsTree) is(id inodeID, resource string) bool {
	switch n := w.inodes[id]; resource {
	case anyFile:
		return n.kind == regular || n.kind == directory
	case plainFile:
		return n.kind == regular
	case anyDir:
		return n.kind == directory
	default:
		return id == w.names["."] || n.resource == resource
	}
}

func (w *fsTree) inodeOf(file workload.Word) inodeID {
	p, h, _ := file.File() // what is not a file names none
	return w.subject(workload.Op{Path: p, Handle: h})
}

// pathOf gives the inode's first name, or "".
func (w *fsTree) pathOf(id inodeID) (first workload.Path) {
	for p, other := range w.names {
		if other == id && (first == "" || p < first) {
			first = p
		}
	}
	return first
}
