package validfinder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"syscall"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// A fakeGuest is a file system of one directory, in memory. Its IDs differ from run to run.
type fakeGuest struct {
	blind     bool             // Observe shows no inode and no name, and asks for a walk
	onRemount func(*fakeGuest) // plants a fault
	flaky     bool             // every operation fails after the first run
	failAt    int              // the call, counted from 1, that gives errGuest

	calls       []string
	runs, files int
	names       map[string]*fakeFile
	handles     map[workload.Handle]*fakeFile
}

var errGuest = errors.New("the guest is gone")

type fakeFile struct {
	id       tree.ID
	mode     uint32
	data     []byte
	reserved int64 // where its allocated space ends
}

func (g *fakeGuest) call(name string) error {
	if g.calls = append(g.calls, name); len(g.calls) == g.failAt {
		return errGuest
	}
	return nil
}

func (g *fakeGuest) trace() string { return strings.Join(g.calls, " ") }

func (g *fakeGuest) Start(context.Context) error {
	g.runs++
	g.names, g.handles = map[string]*fakeFile{}, map[workload.Handle]*fakeFile{}
	return g.call("start")
}

func (g *fakeGuest) Stop(context.Context) error { return g.call("stop") }

func (g *fakeGuest) Remount(context.Context) error {
	clear(g.handles)
	if g.onRemount != nil {
		g.onRemount(g)
	}
	return g.call("remount")
}

func (g *fakeGuest) Walk(context.Context) (*tree.Tree, error) {
	root := &tree.Inode{Attributes: tree.Attributes{Type: tree.Directory}, Entries: map[string]tree.ID{}}
	t := &tree.Tree{Root: "root", Inodes: map[tree.ID]*tree.Inode{"root": root}}
	for name, f := range g.names {
		root.Entries[name], t.Inodes[f.id] = f.id, f.inode(tree.Range{End: math.MaxInt64})
		t.Inodes[f.id].Xattrs = map[string]string{} // Observe leaves it nil
	}
	return t, g.call("walk")
}

func (f *fakeFile) inode(read tree.Range) *tree.Inode {
	size := int64(len(f.data))
	n := &tree.Inode{Attributes: tree.Attributes{Type: tree.File, Mode: f.mode, Size: size}}
	if f.reserved > size {
		n.Reserved = []tree.Range{{Start: size, End: f.reserved}}
	}
	for index := read.Start / tree.BlockSize; read.Start < read.End && index*tree.BlockSize < min(read.End, size); index++ {
		data := make([]byte, tree.BlockSize)
		copy(data, f.data[index*tree.BlockSize:])
		if b := tree.NewBlock(index, data); !b.Zero() {
			b.Seal()
			n.Blocks = append(n.Blocks, b)
		}
	}
	return n
}

func (g *fakeGuest) Observe(_ context.Context, index int, op workload.Op) (Result, error) {
	result := Result{Inodes: map[tree.ID]*tree.Inode{}}
	f := g.open(op)
	switch {
	case g.flaky && g.runs > 1, f == nil && op.Verb != workload.Sync:
		result.Errno = syscall.ENOENT
	case f != nil:
		result.Subject, result.Read = f.id, f.change(index, op)
		g.rearrange(op, f)
		result.Inodes[f.id] = f.inode(result.Read)
	}
	for _, path := range []workload.Path{op.Path, op.Dest} {
		if name := (Name{Dir: "root", Name: string(path)}); path != "" && path != "." {
			if named := g.names[name.Name]; named != nil {
				name.Inode = named.id
			}
			result.Names = append(result.Names, name)
		}
	}
	if g.blind {
		result.Inodes, result.Names, result.Wider = nil, nil, true
	}
	return result, g.call(fmt.Sprint(index))
}

// open returns the file that op is about, or nil if there is none and op makes none.
func (g *fakeGuest) open(op workload.Op) *fakeFile {
	if op.Path == "" {
		return g.handles[op.Handle]
	}
	f := g.names[string(op.Path)]
	if f == nil && op.Path != "missing" && slices.Contains([]workload.Verb{workload.Creat, workload.Write, workload.Open, workload.Tmpfile}, op.Verb) {
		g.files++
		if f = (&fakeFile{id: tree.ID(fmt.Sprint("file", g.files))}); op.Verb != workload.Tmpfile {
			g.names[string(op.Path)] = f
		}
	}
	return f
}

func (g *fakeGuest) rearrange(op workload.Op, f *fakeFile) {
	switch op.Verb {
	case workload.Open, workload.Tmpfile:
		g.handles[op.Handle] = f
	case workload.Close:
		delete(g.handles, op.Handle)
	case workload.Unlink:
		delete(g.names, string(op.Path))
	case workload.Rename:
		delete(g.names, string(op.Path))
		g.names[string(op.Dest)] = f
	case workload.Link, workload.Linkfd:
		g.names[string(op.Dest)] = f
	}
}

// change applies op to the file, and returns the bytes that an agent would read back.
func (f *fakeFile) change(index int, op workload.Op) tree.Range {
	size, end := int64(len(f.data)), op.Offset+op.Length
	grow := func(to int64) { f.data = append(f.data, make([]byte, max(to-size, 0))...) }
	switch {
	case op.Verb == workload.Chmod:
		f.mode = op.Mode
	case op.Verb == workload.Write:
		grow(end)
		copy(f.data[op.Offset:], bytes.Repeat([]byte{byte(index%255 + 1)}, int(op.Length)))
		f.reserved = max(f.reserved, end+tree.BlockSize) // unasked, as XFS does
		return tree.Range{Start: op.Offset, End: end}
	case op.Verb == workload.Truncate:
		grow(op.Length)
		f.data, f.reserved = f.data[:op.Length], 0
		return tree.Range{Start: max(op.Length-1, 0), End: op.Length}
	case op.Falloc == workload.Keep || op.Falloc == workload.ZeroKeep:
		f.reserved = max(f.reserved, end)
	case op.Falloc == workload.Punch:
		clear(f.data[min(op.Offset, size):min(end, size)])
		return tree.Range{Start: op.Offset, End: end}
	case op.Falloc == workload.Collapse && end < size:
		f.data = slices.Delete(f.data, int(op.Offset), int(end))
		return tree.Range{Start: op.Offset, End: math.MaxInt64}
	}
	return tree.Range{}
}

// lose returns a fault: a clean unmount drops the names that start with prefix.
func lose(prefix string) func(*fakeGuest) {
	return func(g *fakeGuest) {
		maps.DeleteFunc(g.names, func(name string, _ *fakeFile) bool { return strings.HasPrefix(name, prefix) })
	}
}
