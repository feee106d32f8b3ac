package generator

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

// window is how many of the latest changes a promise is seen with.
const window = 10

// A change is an operation that has succeeded, with the inodes that it concerned.
type change struct {
	// family, what and how describe it ever more closely: a rename; an exchange; of a committed file with two links.
	family, what, how uint64
	// inode is its subject. other is what it replaced, exchanged or copied to, or the second file of an ioctl.
	inode, other inodeID
	dir, destDir inodeID
	path, dest   workload.Path // only if it changed that name
	persists     bool
	fromSpec     bool
	// weight is its part in that of a feature. Names and data interact with each other more than attributes do.
	weight float64
}

// durability is how an inode has last reached the disk.
type durability uint8

const (
	unwritten durability = iota
	logged               // by an fsync, and by no sync before that
	committed            // by a sync
	relogged             // by an fsync after a sync
)

// follow is like apply, but also keeps w's latest changes, and adds to w the features that op completes.
func (g *Generator) follow(w *fsTree, op workload.Op) bool {
	c, e := g.describe(w, op), op.Effect()
	if !g.apply(w, op) {
		return false
	}
	// What op has created has an inode only by now.
	c.inode = cmp.Or(c.inode, w.subject(op))
	switch {
	case e.Data == workload.Copies:
		c.other = w.names[op.Dest]
	case e.MakesUnnamed():
		c.inode = w.handles[op.Handle]
	case e.FromSpec && c.path != "":
		c.inode = cmp.Or(w.names[c.path], c.inode)
	}
	var found []feature
	if e.Role != workload.Setup || c.path != "" {
		found = g.featuresOfChange(found, w, c)
		w.changes = append(slices.Clip(w.changes[max(len(w.changes)-window, 0):]), c)
	}
	switch {
	case e.Persists == workload.PersistsAll || op.Call != nil && op.Call.Syncs:
		found = featuresOfCommit(found, w.changes)
		w.commit()
	case c.persists:
		found = g.featuresOfPromise(found, w, op)
		w.inodes[c.inode].durability |= logged
	}
	if e.Role == workload.Ingredient {
		w.inodes[c.inode].past, w.inodes[c.other].past = c.what, mix(c.what)
		w.inodes[none] = inode{}
	}
	w.features = append(slices.Clip(w.features), found...)
	return true
}

// commit notes that all is on the disk.
func (w *fsTree) commit() {
	for i := range w.inodes[1:] {
		w.inodes[i+1].durability = committed
	}
	w.changes = nil
}

// describe returns the change that op would be in w.
func (g *Generator) describe(w *fsTree, op workload.Op) change {
	e := op.Effect()
	c := change{inode: w.subject(op), other: w.names[op.Dest], persists: promises(op), fromSpec: e.FromSpec}
	c.what = hash(string(op.Verb) + string(op.Falloc))
	c.family = hash(string(cmp.Or(e.Simpler, e.CountsAs, op.Verb)))
	if e.MakesUnnamed() {
		c.inode = none
	} else if e.Path != workload.Kept && op.Path != "" && (e.Path != workload.OpenedOrCreated || c.inode == none) {
		c.path, c.dir = op.Path, w.names[parent(op.Path)]
	}
	if e.Dest == workload.GetsSource {
		c.dest, c.destDir = op.Dest, w.names[parent(op.Dest)]
	}
	c.weight = 1
	// An ioctl on a regular file may move its data, even if the tree stays as it is.
	setsUp := op.Call != nil && op.Call.Changes == workload.ChangesNothing && w.inodes[c.inode].kind != regular
	if e.Attribute != workload.KeepsAttributes || setsUp {
		c.weight = ofAttribute
	}
	detail := w.detail(op, c)
	if e.FromSpec {
		c.what = hash(g.Name(op))
		c.family = c.what
		detail = g.describeCall(w, op, &c)
	}
	n, links := w.inodes[c.inode], min(w.links(c.inode), 2)
	c.how = mix(c.what, detail, uint64(n.kind), hash(n.resource), uint64(n.durability), uint64(links))
	return c
}

// promises reports whether a crash just after op must leave something.
func promises(op workload.Op) bool {
	return op.Effect().Persists != workload.PersistsNothing || op.Call != nil && (op.Call.Durable || op.Call.Syncs)
}

// detail sorts the arguments of a built-in operation into the classes that a file system tells apart.
func (w *fsTree) detail(op workload.Op, c change) uint64 {
	size, end := w.inodes[c.inode].size.likely, op.Offset+op.Length
	switch e := op.Effect(); {
	case e.Data == workload.Resizes:
		return bits(end == 0, end < size, size == 0, end%block == 0)
	case e.Data != workload.KeepsData:
		return bits(size == 0, op.Offset > size, end > size, (op.Offset|end)%block == 0, c.other == c.inode)
	case e.Dest == workload.GetsSource:
		return mix(bits(c.other != none, c.dir == c.destDir), uint64(w.inodes[c.other].durability),
			uint64(w.inodes[c.destDir].durability))
	}
	return bits(len(op.Value) > longValue, len(w.inodes[c.inode].xattrs) > 0)
}

// longValue is about as much of an attribute or a link's target as fits in an inode.
const longValue = 100

// describeCall adds to c what only an ioctl's fields tell, and returns the detail of its flags.
func (g *Generator) describeCall(w *fsTree, op workload.Op, c *change) (detail uint64) {
	call, ok := g.callOf(op)
	if !ok {
		return 0
	}
	for _, f := range op.Call.Files {
		c.other = w.subject(workload.Op{Path: f.Path, Handle: f.Handle})
	}
	if call.Makes+call.Removes != "" {
		c.path, _ = call.entry(w.pathOf(c.inode))
		c.inode, c.dir = w.names[c.path], w.names[parent(c.path)]
	}
	for _, f := range call.Fields() {
		if _, isFlags := f.Type.(*syzlang.Flags); isFlags {
			detail = mix(detail, hash(call.value(f.Name)))
		}
	}
	return mix(detail, bits(w.inodes[c.inode].size.likely == 0))
}

func (w *fsTree) links(id inodeID) (n int) {
	for _, other := range w.names {
		if other == id {
			n++
		}
	}
	return n
}

func hash(text string) uint64 { return xxhash.Sum64String(text) }

// mix hashes a list of numbers.
func mix(parts ...uint64) (sum uint64) {
	const odd = 0x9e3779b97f4a7c15
	for _, part := range parts {
		sum = (sum + part + 1) * odd
		sum ^= sum >> 29
	}
	return sum
}

func bits(facts ...bool) (set uint64) {
	for i, fact := range facts {
		if fact {
			set |= 1 << i
		}
	}
	return set
}
