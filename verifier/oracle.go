package verifier

import (
	"maps"
	"math"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// Oracle judges recovered trees against one workload's history. It is immutable.
// Building it, and each judgement, takes time linear in the history and the tree.
type Oracle struct {
	rules  map[specs.Rule]specs.Promise
	inodes map[tree.ID]*life
	root   *life
	// recorded maps the IDs of the run that was cut short to the history's inodes.
	recorded  map[tree.ID]*life
	byName    bool
	syncs     vows
	syncTimes []int // those at which everything was promised, whatever the rules
	promised  []int // the times at which something was promised
	valid     map[digest.Digest][]span
}

// A span is the times from first to last.
type span struct{ first, last int }

const forever = math.MaxInt

// A life is the history of one inode.
type life struct {
	kind       tree.Type
	born       int
	identified bool // the recorded run's ID for it is known

	target   string
	modes    timeline[mode]
	owners   timeline[owner]
	xattrs   map[string]*timeline[xattr]
	states   map[string]*timeline[state]
	global   map[string]*timeline[xattr] // of the root
	sizes    timeline[size]
	reserved timeline[[]tree.Range]
	blocks   map[int64]*blockLife
	shifts   timeline[int64] // the offset from which an operation moved data
	entries  map[string]*slot
	links    []*link

	provisional []span // when an ioctl held its data back
	undefined   int    // the time from which it may hold any data, or 0

	// What fsync and its kin promised for: all but data and size; size and all data; reserved space.
	attributeVows, dataVows, reservedVows vows
	shrinkVows                            vows // of O_SYNC and msync: no size from before a truncation
	effectVows                            vows // of durable ioctls: each covers the attributes that changed at its time
	entryVows                             vows
	nameVows                              vows // that it has some name, or with FsyncKeepsLinks each of them
	reaches                               []reach

	// Only while the oracle is built: what has changed since it was last promised.
	shrunk      int
	dirtyBlocks map[int64]bool
	dirtySlots  map[*slot]int
}

// A size is a file's size. A gradual one may be seen on the way up from the size before.
type size struct {
	bytes   int64
	gradual bool
}

// A reach is a promise for a range of data, and so that the file is long enough to hold it.
type reach struct {
	vow
	end int64
}

type blockLife struct {
	values timeline[tree.Block]
	vows   vows // of O_SYNC and msync, which cover only their range
}

// A slot is one name in one directory, through time.
type slot struct {
	dir      *life
	name     string
	values   timeline[*link]
	vows     vows // from fsyncs of the files that it names or named
	effects  vows // from durable ioctls
	families map[*life]*family
	left     map[*life]vows // from fsyncs of files that had left it, which bind only them
}

// A link is one of an inode's names. It is made by a create or a link, and keeps its identity through renames.
type link struct {
	inode  *life
	places timeline[*slot]
	died   int
	family *family
}

// A family is the links of one inode that have been in the same slot, which a tree cannot tell apart.
type family struct{ merged *family }

// head returns the family that f has become part of. Once the oracle is built, every family is its own head.
func (f *family) head() *family {
	for ; f.merged != nil; f = f.merged {
		if f.merged.merged != nil {
			f.merged = f.merged.merged
		}
	}
	return f
}

// NewOracle returns the oracle for a history, under a file system's rules. touched
// gives, for each operation of the recorded run, what its validfinder.Result touched.
func NewOracle(history *validfinder.History, touched [][]tree.ID, rules map[specs.Rule]specs.Promise) *Oracle {
	o := &Oracle{rules: rules, inodes: map[tree.ID]*life{}, recorded: map[tree.ID]*life{}, valid: map[digest.Digest][]span{}}
	o.apply(0, initialStep(history.Initial))
	o.root = o.inodes[history.Initial.Root]
	for id, n := range o.inodes {
		o.recorded[id], n.identified = n, true
	}
	current, since := history.Initial.Digest(), 0
	for i := range history.Steps {
		step, t := &history.Steps[i], i+1
		o.apply(t, step)
		o.promise(t, step)
		for k, id := range step.Touched {
			if n := o.inodes[id]; n != nil && k < len(touched[i]) && touched[i][k] != "" {
				o.recorded[touched[i][k]], n.identified = n, true
			}
		}
		if step.Valid != "" || len(step.Names) > 0 || len(step.Inodes) > 0 {
			o.valid[current] = append(o.valid[current], span{since, t - 1})
			current, since = step.Valid, t
		}
	}
	o.valid[current] = append(o.valid[current], span{since, forever})
	for _, n := range o.inodes {
		for _, s := range n.entries {
			for inode, f := range s.families {
				s.families[inode] = f.head()
			}
		}
		for _, l := range n.links {
			l.family = l.family.head()
		}
	}
	return o
}

func initialStep(t *tree.Tree) *validfinder.Step {
	var step validfinder.Step
	for _, id := range slices.Sorted(maps.Keys(t.Inodes)) {
		n := t.Inodes[id]
		step.Inodes = append(step.Inodes, validfinder.Change{Inode: id, Attributes: n.Attributes, Blocks: n.Blocks})
		for _, name := range slices.Sorted(maps.Keys(n.Entries)) {
			step.Names = append(step.Names, validfinder.Name{Dir: id, Name: name, Inode: n.Entries[name]})
		}
	}
	return &step
}

// apply adds to the timelines what changed at time t.
func (o *Oracle) apply(t int, step *validfinder.Step) {
	for _, change := range step.Inodes {
		n := o.inodes[change.Inode]
		if n == nil {
			n = &life{kind: change.Type, born: t, target: change.Target, xattrs: map[string]*timeline[xattr]{}, states: map[string]*timeline[state]{},
				global: map[string]*timeline[xattr]{}, blocks: map[int64]*blockLife{}, entries: map[string]*slot{}, dirtyBlocks: map[int64]bool{}, dirtySlots: map[*slot]int{}}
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
				n.blocks[b.Index] = &blockLife{}
			}
			if step.Partial {
				n.blocks[b.Index].values.set(t, tree.Block{Index: b.Index})
			}
			n.blocks[b.Index].values.set(t, b)
			n.dirtyBlocks[b.Index] = true
		}
	}
	if step.Shifts {
		if n := o.inodes[step.Touched[0]]; n != nil {
			n.shifts.set(t, step.ShiftFrom)
		}
	}
	o.applyExcuses(t, step)
	o.applyNames(t, step.Names)
}

// applyNames takes an inode that leaves one slot and enters another at the same time to be renamed.
func (o *Oracle) applyNames(t int, names []validfinder.Name) {
	left := map[*life][]*link{}
	for _, name := range names {
		s := o.inodes[name.Dir].slot(name.Name)
		if l := s.values.at(t); l != nil {
			l.died, l.inode.dirtySlots[s] = t, t
			left[l.inode] = append(left[l.inode], l)
		}
	}
	for _, name := range names {
		s, n := o.inodes[name.Dir].slot(name.Name), o.inodes[name.Inode]
		if n == nil {
			s.values.set(t, nil)
			continue
		}
		l := &link{inode: n, family: &family{}}
		if moved := left[n]; len(moved) > 0 {
			l, left[n] = moved[0], moved[1:]
		} else {
			n.links = append(n.links, l)
		}
		l.died, n.dirtySlots[s] = forever, t
		l.places.set(t, s)
		s.values.set(t, l)
		if earlier := s.families[n]; earlier != nil && earlier.head() != l.family.head() {
			l.family.head().merged = earlier.head()
		}
		s.families[n] = l.family
	}
}

func (n *life) slot(name string) *slot {
	if n.entries[name] == nil {
		n.entries[name] = &slot{dir: n, name: name, families: map[*life]*family{}, left: map[*life]vows{}}
	}
	return n.entries[name]
}
