package verifier

import (
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// An inodeHistory has a timeline for each part of one inode, and the promises about those parts.
type inodeHistory struct {
	kind         tree.Type
	created      int
	identified   bool // its ID in the recording is known
	leftWhiteout bool // some link to it has whiteouts

	// These never change.
	target   string
	rdev     uint64
	whiteout bool

	modes    timeline[mode]
	owners   timeline[owner]
	xattrs   map[string]*timeline[xattr]
	states   map[string]*timeline[state]
	global   map[string]*timeline[xattr] // the states of the whole file system, which only the root has
	sizes    timeline[size]
	mtimes   timeline[mtime]
	reserved timeline[[]tree.Range]
	blocks   map[int64]*blockHistory
	entries  map[string]*dirent
	links    []*link

	// What the relaxations record.
	shifts      timeline[int64] // the offset from which a collapse or an insert moved data
	provisional []span          // the times at which a close would have discarded its latest data
	undefined   int             // the time from which it may hold any data, or 0
	finished    int             // the time before which the command that made it may have left it half built
	// doubts has the data whose writeback may have failed.
	doubts timeline[validfinder.Doubt]

	attributePromises promises // mode, owner, extended attributes and states
	dataPromises      promises // the size and all data
	reservedPromises  promises // the space that is reserved past the end
	shrinkPromises    promises // from O_SYNC and msync: the size from before a truncation does not come back
	effectPromises    promises // from durable ioctls: the attributes that the ioctl itself changed
	entryPromises     promises // all entries of a directory
	namePromises      promises // it has some name, or with FsyncKeepsLinks each of its names
	minSizes          []minSize

	// What has changed since the last promise that covered it. These are used only while the oracle is built.
	shrunk       int       // the time of the last truncation
	ctime        tree.Time // the last that the recording saw
	dirtyBlocks  map[int64]bool
	dirtyDirents map[*dirent]int // the time at which it last entered or left each
}

func newInodeHistory(t int, a tree.Attributes) *inodeHistory {
	return &inodeHistory{
		kind: a.Type, created: t, target: a.Target, rdev: a.Rdev, whiteout: a.IsWhiteout(),
		xattrs:       map[string]*timeline[xattr]{},
		states:       map[string]*timeline[state]{},
		global:       map[string]*timeline[xattr]{},
		blocks:       map[int64]*blockHistory{},
		entries:      map[string]*dirent{},
		dirtyBlocks:  map[int64]bool{},
		dirtyDirents: map[*dirent]int{},
	}
}

// A size is a file's size. gradual says that the operation which set it may be seen half done.
type size struct {
	bytes   int64
	gradual bool
}

// A minSize follows from a promise for a range of data: the file must be long enough to hold the range.
type minSize struct {
	promise
	end int64
}

type blockHistory struct {
	values   timeline[tree.Block]
	promises promises // from O_SYNC, msync and durable ioctls, which cover only some blocks
}

// A dirent is the history of one name in one directory. Its value is nil while the name does not exist.
type dirent struct {
	dir      *inodeHistory
	name     string
	values   timeline[*link]
	linkSets map[*inodeHistory]*linkSet // for each inode that it has named

	promises promises // from fsyncs of the file that it named at the time
	effects  promises // from durable ioctls
	// left has the promises from fsyncs of files that no longer had this name. Each rules out only that file.
	left map[*inodeHistory]promises
}

func (n *inodeHistory) dirent(name string) *dirent {
	if n.entries[name] == nil {
		n.entries[name] = &dirent{
			dir: n, name: name,
			linkSets: map[*inodeHistory]*linkSet{},
			left:     map[*inodeHistory]promises{},
		}
	}
	return n.entries[name]
}

// A link is one hard link to an inode. A create or a link(2) makes it, and a rename moves it to another dirent.
type link struct {
	inode   *inodeHistory
	places  timeline[*dirent]
	removed int // the time, or forever
	linkSet *linkSet
	// whiteouts are those that its renames have left behind.
	whiteouts []*link
}

// A linkSet stands for the links to one inode that have had the same name at different times.
// A recovered tree does not show which of them it has, so they are counted together. It is a node of a union-find.
type linkSet struct{ merged *linkSet }

// representative returns the set that s has been merged into. Once the oracle is built, no set in use is merged.
func (s *linkSet) representative() *linkSet {
	for ; s.merged != nil; s = s.merged {
		if s.merged.merged != nil {
			s.merged = s.merged.merged
		}
	}
	return s
}

// apply adds to the timelines what changed at time t.
func (o *Oracle) apply(t int, step *validfinder.Step) {
	for _, change := range step.Inodes {
		n := o.inodes[change.Inode]
		if n == nil {
			n = newInodeHistory(t, change.Attributes)
			o.inodes[change.Inode] = n
		}
		n.setAttributes(t, change.Attributes)
		if change.Size < n.sizes.at(t).bytes {
			n.shrunk = t
		}
		n.sizes.set(t, size{change.Size, step.Gradual})
		n.reserved.set(t, change.Reserved)
		for _, b := range change.Blocks {
			if n.blocks[b.Index] == nil {
				n.blocks[b.Index] = &blockHistory{}
			}
			n.blocks[b.Index].values.set(t, b)
			n.dirtyBlocks[b.Index] = true
		}
	}
	for _, r := range o.relaxations {
		if r.record != nil {
			r.record(o, t, step)
		}
	}
	o.applyNames(t, step.Names)
}

// applyNames takes an inode that loses one name and gains another in the same operation to be renamed.
func (o *Oracle) applyNames(t int, names []validfinder.Name) {
	unlinked := map[*inodeHistory][]*link{}
	for _, name := range names {
		d := o.inodes[name.Dir].dirent(name.Name)
		if l := d.values.at(t); l != nil {
			l.removed, l.inode.dirtyDirents[d] = t, t
			unlinked[l.inode] = append(unlinked[l.inode], l)
		}
	}
	for _, name := range names {
		d, n := o.inodes[name.Dir].dirent(name.Name), o.inodes[name.Inode]
		if n == nil {
			d.values.set(t, nil)
			continue
		}
		l := &link{inode: n, linkSet: &linkSet{}}
		if moved := unlinked[n]; len(moved) > 0 {
			l, unlinked[n] = moved[0], moved[1:]
		} else {
			n.links = append(n.links, l)
		}
		l.removed, n.dirtyDirents[d] = forever, t
		l.places.set(t, d)
		d.values.set(t, l)
		if earlier := d.linkSets[n]; earlier != nil && earlier.representative() != l.linkSet.representative() {
			l.linkSet.representative().merged = earlier.representative()
		}
		d.linkSets[n] = l.linkSet
	}
	for _, name := range names {
		o.inodes[name.Dir].dirent(name.Name).recordWhiteout(t)
	}
}
