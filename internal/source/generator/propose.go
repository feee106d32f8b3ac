package generator

import (
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

const block = 4 << 10

// propose chooses arguments for verb, or returns false if the tree offers none.
// Whether the operation would succeed is for the model to say.
func (g *draft) propose(verb workload.Verb) (workload.Op, bool) {
	op := workload.Op{Verb: verb}
	w := g.model.expected()
	switch verb {
	case workload.Sync, workload.Freeze, workload.Dropcaches:
		return op, true
	case workload.Remount:
		return op, len(w.handles) == 0
	case workload.Creat, workload.Mkfifo:
		op.Path = g.fileName()
		return op, w.names[op.Path] == none
	case workload.Symlink:
		// The link never resolves, so nothing is changed through it. A long target does not fit in the inode.
		op.Path, op.Value = g.fileName(), "missing/"+strings.Repeat("x", pick(g.random, 1, 1, 200))
	case workload.Mkdir:
		op.Path = g.directoryName()
	case workload.Rmdir:
		op.Path = g.existing(directory)
		return op, op.Path != "."
	case workload.Unlink:
		op.Path = g.existing(regular, fifo, symlink)
	case workload.Link:
		op.Path, op.Dest = g.existing(regular, fifo, symlink), g.fileName()
	case workload.Rename, workload.Exchange:
		op.Path, op.Dest = g.move(verb)
		return op, op.Path != "" && op.Path != "." && op.Dest != "." && op.Path != op.Dest
	case workload.Open:
		op.Handle, op.Path = g.handleName(), pick(g.random, g.existing(regular), g.existing(regular, directory), g.fileName())
		return op, op.Path != ""
	case workload.Tmpfile:
		op.Handle, op.Path = g.handleName(), g.existing(directory)
	case workload.Linkfd:
		op.Handle, op.Dest = g.openHandle(), g.fileName()
	case workload.Close:
		op.Handle = g.openHandle()
	case workload.Fsync, workload.Fdatasync:
		op.Path, op.Handle = g.worthSyncing()
	case workload.Chmod, workload.Chown, workload.Utimes, workload.Setxattr, workload.Removexattr:
		op = g.metadataOp(verb)
	default:
		op = g.dataOp(verb)
	}
	return op, op.Path != "" || op.Handle != ""
}

func (g *draft) move(verb workload.Verb) (from, to workload.Path) {
	switch directories := g.chance(25); {
	case directories && verb == workload.Exchange:
		return g.existing(directory), g.existing(directory)
	case directories:
		return g.existing(directory), g.directoryName()
	case verb == workload.Exchange:
		return g.existing(regular, fifo, symlink), g.existing(regular, fifo, symlink)
	}
	return g.existing(regular, fifo, symlink), g.fileName()
}

func (g *draft) metadataOp(verb workload.Verb) workload.Op {
	op := workload.Op{Verb: verb}
	op.Path, op.Handle = g.subject(regular, directory)
	switch verb {
	case workload.Chmod:
		op.Mode = pick[uint32](g.random, 0o700, 0o750, 0o777)
	case workload.Chown:
		op.UID, op.GID = 1000+g.random.Uint32N(3), 1000+g.random.Uint32N(3)
	case workload.Utimes:
		op.Seconds = 1_000_000_000 + g.random.Int64N(1000)
	case workload.Setxattr:
		// A long value spills out of the inode, yet all of a file's fit the one block that ext4 and F2FS allow.
		op.Name = pick(g.random, "user.a", "user.b")
		op.Value = strings.Repeat(pick(g.random, "u", "v", "w"), pick(g.random, 1, 3, 8, 300))
	case workload.Removexattr:
		op.Name = pick(g.random, "user.a", "user.b")
	}
	return op
}

func (g *draft) dataOp(verb workload.Verb) workload.Op {
	op := workload.Op{Verb: verb}
	op.Path, op.Handle = g.subject(regular)
	aligned := g.chance(55)
	switch verb {
	case workload.Write, workload.Swrite, workload.Append:
		if op.Path == "" && op.Handle == "" || g.chance(20) {
			op.Path, op.Handle = g.fileName(), ""
		}
	case workload.Dwrite, workload.Dswrite, workload.Clone:
		aligned = true
	case workload.Falloc:
		op.Falloc = g.fallocMode()
		aligned = aligned || op.Falloc == workload.Collapse || op.Falloc == workload.Insert
	}
	op.Offset, op.Length = g.span(aligned)

	w := g.model.expected()
	size := w.inodes[w.subject(op)].size.likely
	switch verb {
	case workload.Append:
		op.Offset = 0
	case workload.Truncate:
		op.Offset, op.Length = 0, pick(g.random, 0, op.Offset, op.Length, op.Offset+op.Length)
	case workload.Mwrite, workload.Msync, workload.Read, workload.Syncrange:
		op.Offset, op.Length = fit(op.Offset, op.Length, size)
	case workload.Clone, workload.Copy:
		if verb == workload.Clone {
			size -= size % block
		}
		op.Offset, op.Length = fit(op.Offset, op.Length, size)
		op.Dest = g.fileName()
		op.DestOffset, _ = g.span(aligned)
	}
	return op
}

// span returns a range that is not empty and mostly ends below 24k.
func (g *draft) span(aligned bool) (offset, length int64) {
	offset, length = block*pick[int64](g.random, 0, 0, 0, 1, 1, 2, 3), block*(1+g.random.Int64N(3))
	if g.chance(6) {
		offset += block * g.random.Int64N(8)
	}
	if !aligned {
		offset += pick[int64](g.random, 0, 0, 1, 100, 2048, block-1)
		length -= pick[int64](g.random, 1, 1000, 2048, block-100, block-1)
	}
	return offset, length
}

// fit moves a range inside size, unless that is 0 or has overflowed.
func fit(offset, length, size int64) (int64, int64) {
	if size <= 0 {
		return offset, length
	}
	offset %= size
	return offset, min(length, size-offset)
}

func (g *draft) directoryName() workload.Path {
	return pick[workload.Path](g.random, "A", "B", "A/C")
}

func (g *draft) handleName() workload.Handle { return pick[workload.Handle](g.random, "f", "g") }

func (g *draft) openHandle() workload.Handle {
	return pick(g.random, sortedKeys(g.model.expected().handles)...)
}

// fileName returns a name that may be taken, often one that a file has just given up.
func (g *draft) fileName() workload.Path {
	last := g.recent()
	if (last.Verb == workload.Rename || last.Verb == workload.Unlink) && isFileName(last.Path) && g.chance(70) {
		return last.Path
	}
	dir := pick(g.random, g.model.expected().paths(directory)...)
	return workload.Path(path.Join(string(dir), pick(g.random, "foo", "bar", "baz")))
}

func isFileName(p workload.Path) bool {
	return !slices.Contains([]string{"A", "B", "C"}, path.Base(string(p)))
}

// recent returns one of the last few operations, most likely the last; at the start, a zero one.
func (g *draft) recent() workload.Op {
	if len(g.ops) == 0 {
		return workload.Op{}
	}
	return g.ops[max(0, len(g.ops)-pick(g.random, 1, 1, 1, 1, 2, 2, 3, 4))]
}

// existing returns a path of one of the kinds, often a recently used one, or "" if there is none.
func (g *draft) existing(kinds ...kind) workload.Path {
	paths := g.model.expected().paths(kinds...)
	last := g.recent()
	if p := pick(g.random, last.Path, last.Dest); slices.Contains(paths, p) && g.chance(70) {
		return p
	}
	return pick(g.random, paths...)
}

// subject is existing for the verbs that take a handle too. At most one result is set.
func (g *draft) subject(kinds ...kind) (workload.Path, workload.Handle) {
	if h := g.openHandle(); h != "" && g.chance(30) {
		return "", h
	}
	return g.existing(kinds...), ""
}

// worthSyncing mostly returns what a recent operation touched, or its parent.
func (g *draft) worthSyncing() (workload.Path, workload.Handle) {
	last := g.recent()
	p := last.Path
	if last.Dest != "" && g.chance(70) {
		p = last.Dest
	}
	w := g.model.expected()
	switch {
	case g.chance(15):
	case w.handles[last.Handle] != none && (p == "" || g.chance(50)):
		return "", last.Handle
	case p == "":
	case w.names[p] == none || g.chance(25):
		return parent(p), ""
	default:
		return p, ""
	}
	return g.subject(regular, directory)
}
