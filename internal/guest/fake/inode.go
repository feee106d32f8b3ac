package fake

import (
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"syscall"

	"github.com/powercut/powercut/tree"
)

func (fs *fileSystem) create(kind tree.Type) *inode {
	fs.LastNumber++
	n := &inode{Number: fs.LastNumber, Generation: fs.generation, Type: kind, uncommitted: true}
	n.Mode = map[tree.Type]uint32{tree.File: syscall.S_IFREG | 0o644, tree.Directory: syscall.S_IFDIR | 0o755}[kind]
	n.makeMaps()
	fs.Inodes[n.Number] = n
	return n
}

func (n *inode) makeMaps() {
	n.Xattrs, n.Entries, n.Extents, n.dirty = made(n.Xattrs), made(n.Entries), made(n.Extents), made(n.dirty)
}

func made[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return m
}

// id is empty for a nil inode.
func (n *inode) id() tree.ID {
	if n == nil {
		return ""
	}
	return tree.ID(fmt.Sprint(n.Number, n.Generation))
}

func (n *inode) isDirectory() bool { return n != nil && n.Type == tree.Directory }

// lookup returns nil if there is no such name.
func (fs *fileSystem) lookup(name string) *inode {
	if name == "." {
		return fs.Inodes[rootNumber]
	}
	return fs.inodeOf(fs.entry(name))
}

// An entry is the place of a name, which need not exist. Its dir is nil if that does not either.
type entry struct {
	dir  *inode
	name string
}

func (fs *fileSystem) entry(name string) entry {
	e := entry{name: path.Base(name)}
	if e.name != "." && fs.lookup(path.Dir(name)).isDirectory() {
		e.dir = fs.lookup(path.Dir(name))
	}
	return e
}

func (fs *fileSystem) inodeOf(e entry) *inode {
	if e.dir == nil {
		return nil
	}
	return fs.Inodes[e.dir.Entries[e.name]]
}

// eachName visits the root as ".", and then every name below it, in order.
func (fs *fileSystem) eachName(visit func(name string, n *inode)) {
	var enter func(name string, n *inode)
	enter = func(name string, n *inode) {
		visit(name, n)
		for _, child := range slices.Sorted(maps.Keys(n.Entries)) {
			enter(path.Join(name, child), fs.Inodes[n.Entries[child]])
		}
	}
	enter(".", fs.Inodes[rootNumber])
}

// block returns a copy of one block of a file, with zeros past the end.
func (fs *fileSystem) block(n *inode, index int64) []byte {
	data := make([]byte, blockSize)
	if n.dirty[index] != nil {
		copy(data, n.dirty[index])
	} else if n.Extents[index] != 0 {
		data = fs.disk.read(n.Extents[index])
	}
	clear(data[min(max(n.size-index*blockSize, 0), blockSize):])
	return data
}

func (fs *fileSystem) contents(n *inode) (data []byte) {
	for index := int64(0); index*blockSize < n.size; index++ {
		data = append(data, fs.block(n, index)...)
	}
	return data[:n.size]
}

func (fs *fileSystem) write(n *inode, offset int64, data []byte) {
	if offset > n.size && len(data) > 0 {
		fs.truncate(n, offset)
	}
	for len(data) > 0 {
		block := fs.block(n, offset/blockSize)
		copied := copy(block[offset%blockSize:], data)
		n.dirty[offset/blockSize] = block
		offset, data = offset+int64(copied), data[copied:]
		n.size = max(n.size, offset)
	}
}

// truncate, if it cuts a file short, is part of the next commit. Any other change of size waits for the file's data.
func (fs *fileSystem) truncate(n *inode, size int64) {
	if fs.has(StaleTail) && fs.recovered && len(n.dirty) == 0 && size > n.size {
		n.size = size
		return
	}
	n.moves = n.moves || size < n.size
	n.size = min(n.size, size)
	if last := n.size / blockSize; n.size%blockSize != 0 {
		n.dirty[last] = fs.block(n, last) // with zeros for what lay past the end
	}
	maps.DeleteFunc(n.dirty, func(index int64, _ []byte) bool { return index*blockSize >= size })
	maps.DeleteFunc(n.Extents, func(index, _ int64) bool { return index*blockSize >= size })
	n.size, n.DiskSize = size, min(n.DiskSize, size)
}

// describe returns an inode with no links and no entries, and with its blocks if they start before end.
func (fs *fileSystem) describe(n *inode, end int64) *tree.Inode {
	seen := &tree.Inode{Number: uint64(n.Number), Attributes: tree.Attributes{Type: n.Type, Mode: n.Mode, Size: n.size}}
	if len(n.Xattrs) > 0 {
		seen.Xattrs = maps.Clone(n.Xattrs)
	}
	for index := int64(0); index*blockSize < min(n.size, end); index++ {
		if b := tree.NewBlock(index, fs.block(n, index)); !b.Zero() {
			b.Seal()
			seen.Blocks = append(seen.Blocks, b)
		}
		if n.Extents[index] != 0 && n.dirty[index] == nil {
			seen.Plain = append(seen.Plain, tree.Extent{File: index, Disk: n.Extents[index], Count: 1})
		}
	}
	return seen
}

// walk gives a directory one link, which says that subdirectories are not counted.
func (fs *fileSystem) walk() *tree.Tree {
	t := &tree.Tree{Root: fs.Inodes[rootNumber].id(), Inodes: map[tree.ID]*tree.Inode{}}
	fs.eachName(func(_ string, n *inode) {
		if t.Inodes[n.id()] == nil {
			t.Inodes[n.id()] = fs.describe(n, math.MaxInt64)
		}
		seen := t.Inodes[n.id()]
		seen.Links++
		for name, number := range n.Entries {
			seen.Entries = made(seen.Entries)
			seen.Entries[name] = fs.Inodes[number].id()
		}
	})
	return t
}
