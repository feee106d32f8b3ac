package verifier

import (
	"crypto/sha256"
	"slices"
	"sort"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// A relaxation lets a file have a size or data that the oracle would otherwise reject, because it was in
// no valid state or is older than a promise. The oracle knows relaxations only through the functions here,
// any of which may be nil. Claims use the same functions, so a reproducer accepts what the oracle does.
type relaxation struct {
	name, reason, source string
	// unless, if set, is a rule. The relaxation does not apply to a file system that is held to it.
	unless specs.Rule

	// record adds to the inodes' histories what the other functions need to know of the operation at time t.
	record func(o *Oracle, t int, step *validfinder.Step)
	// exempt returns how much of a file is not judged at all.
	exempt func(j *judgement, n *inodeHistory) exemption
	// sizes widens the range of sizes that a file may show on its way from one size to the next.
	sizes func(allowed tree.Range, from, to size) tree.Range
	// lasts takes the last time at which a file showed some size or data.
	// It returns the last time at which the disk may still have had it.
	lasts func(n *inodeHistory, held int) int
	// blocks returns further contents that a file's blocks may have, or nil.
	blocks func(j *judgement, n *inodeHistory) *alternatives
}

// docs/oracle.md lists these for users.
var relaxations = []relaxation{
	{
		name:   "growing size",
		reason: "a write extends the file a page at a time, so any size on the way can reach the disk",
		source: "generic_perform_write in mm/filemap.c",
		sizes:  sizesWhileGrowing,
	},
	{
		name:   "hole on the way",
		reason: "an operation that remaps blocks removes the old block before it maps the new one",
		source: "the spec, which declares the ioctl partial",
		record: recordPassingHoles,
	},
	{
		name:   "unsynced shift",
		reason: "a collapse or an insert moves one extent at a time, and a later write can land before the move does",
		source: "xfs_collapse_file_space and xfs_insert_file_space in fs/xfs/xfs_bmap_util.c",
		record: recordShift,
		blocks: shiftedBlocks,
	},
	{
		name:   "provisional data",
		reason: "not even sync commits an atomic write, so the disk may keep the old data until the commit",
		source: "the spec, which names the ioctls that begin and end it",
		record: recordProvisional,
		lasts:  lastsWhileProvisional,
	},
	{
		name:   "undefined data",
		reason: "an ioctl has given the file blocks that nothing has cleared",
		source: "the spec, which says that the ioctl undefines the file",
		record: recordUndefined,
		exempt: exemptIfUndefined,
	},
	{
		name:   "unfinished tree",
		reason: "a program builds the tree with many calls, and under temporary names",
		source: "the spec, which declares the command stepwise",
		record: recordUnfinished,
		exempt: exemptIfUnfinished,
	},
	{
		name:   "failed writeback",
		reason: "pages whose writeback fails are marked clean, and only the next fsync reports that; see doubt.go",
		source: "Handling errors during writeback, in Documentation/filesystems/vfs.rst",
		record: recordDoubts,
	},
	{
		name:   "half a truncation",
		reason: "the repair cuts a file down to the blocks that it still has, and only some may have been freed",
		source: "the spec, which withdraws the rule",
		unless: specs.NamesKeepData,
		sizes:  sizesWhileShrinking,
	},
	{
		name:   "freed under its old name",
		reason: "after an unsynced unlink or rename, the name may outlast the blocks, and the repair cuts the file",
		source: "the spec, which withdraws the rule",
		unless: specs.NamesKeepData,
		exempt: exemptIfUnlinked,
	},
}

// applicable returns the relaxations that apply to a file system with these rules.
func applicable(all []relaxation, rules map[specs.Rule]specs.Promise) []relaxation {
	return slices.DeleteFunc(slices.Clone(all), func(r relaxation) bool {
		_, held := rules[r.unless]
		return held
	})
}

// An exemption is how much of a file is not judged. Each includes the one before.
type exemption uint8

const (
	exemptsNothing  exemption = iota
	exemptsData               // the bytes
	exemptsContents           // the bytes, the size and the reserved space
	exemptsAll                // the attributes too, and a directory may hold names that it never had
)

func (j *judgement) exemption(n *inodeHistory) exemption {
	widest := exemptsNothing
	for _, r := range j.relaxations {
		if r.exempt != nil {
			widest = max(widest, r.exempt(j, n))
		}
	}
	return widest
}

// sizesBetween returns the sizes that a file may show from when it has one size until just before it has the next.
func (o *Oracle) sizesBetween(from, to size) tree.Range {
	allowed := tree.Range{Start: from.bytes, End: min(from.bytes, forever-1) + 1}
	for _, r := range o.relaxations {
		if r.sizes != nil {
			allowed = r.sizes(allowed, from, to)
		}
	}
	return allowed
}

// heldOnDisk turns the last time at which a file showed some size or data into the last at which the disk may have.
func (o *Oracle) heldOnDisk(n *inodeHistory, held int) int {
	for _, r := range o.relaxations {
		if r.lasts != nil {
			held = r.lasts(n, held)
		}
	}
	return held
}

// alternatives are contents that a file's blocks may have besides their own versions.
type alternatives struct {
	from     int64 // the index of the first such block
	until    int   // a block that O_SYNC or msync has covered after this time has no alternatives
	contents map[[sha256.Size]byte]tree.Block
}

func (j *judgement) alternativesOf(n *inodeHistory) (all []*alternatives) {
	for _, r := range j.relaxations {
		if r.blocks == nil {
			continue
		}
		if a := r.blocks(j, n); a != nil {
			all = append(all, a)
		}
	}
	return all
}

// covers says whether they apply to the block at an index, whose latest promise of its own is p.
func (a *alternatives) covers(index int64, p promise) bool {
	return index >= a.from && p.made <= a.until
}

// allows says whether each of the first length bytes of a block is from one of the alternatives.
func (a *alternatives) allows(got tree.Block, length int) bool {
	if _, ok := a.contents[got.Sum]; ok || got.Bytes() == nil {
		return ok
	}
	matched := matchBytes(got.Bytes()[:length])
	for _, b := range a.contents {
		if matched(b) {
			return true
		}
	}
	return false
}

func sizesWhileGrowing(allowed tree.Range, _, to size) tree.Range {
	if to.gradual {
		allowed.End = max(allowed.End, to.bytes)
	}
	return allowed
}

func sizesWhileShrinking(allowed tree.Range, from, to size) tree.Range {
	if to.bytes < from.bytes {
		allowed.Start = to.bytes + 1
	}
	return allowed
}

// recordPassingHoles puts a hole before the version that the operation gave each block.
func recordPassingHoles(o *Oracle, t int, step *validfinder.Step) {
	if !step.Partial {
		return
	}
	for _, change := range step.Inodes {
		for _, b := range change.Blocks {
			values := &o.inodes[change.Inode].blocks[b.Index].values
			*values = slices.Insert(*values, len(*values)-1, version[tree.Block]{t, tree.Block{Index: b.Index}})
		}
	}
}

func recordShift(o *Oracle, t int, step *validfinder.Step) {
	if !step.Shifts {
		return
	}
	if n := o.inodes[step.Touched[0]]; n != nil {
		n.shifts.set(t, step.ShiftFrom)
	}
}

// shiftedBlocks applies to a file with a shift that no promise covers yet. From the shift's offset on,
// a block may hold zeros, or any data that the file has had from there on since its last promise.
func shiftedBlocks(j *judgement, n *inodeHistory) *alternatives {
	floor := max(j.syncs.latest(j.Done).floor, n.dataPromises.latest(j.Done).floor)
	shifts := n.shifts.upTo(j.Started)[len(n.shifts.upTo(floor)):]
	if len(shifts) == 0 {
		return nil
	}
	var hole tree.Block
	a := &alternatives{from: forever, contents: map[[sha256.Size]byte]tree.Block{hole.Sum: hole}}
	for _, shift := range shifts {
		a.from, a.until = min(a.from, shift.value/tree.BlockSize), shift.since
	}
	for index, history := range n.blocks {
		if index < a.from {
			continue
		}
		promised := max(len(history.values.upTo(floor))-1, 0)
		for _, v := range history.values.upTo(j.Started)[promised:] {
			a.contents[v.value.Sum] = v.value
		}
	}
	return a
}

func recordProvisional(o *Oracle, t int, step *validfinder.Step) {
	for _, id := range step.Provisional {
		n := o.inodes[id]
		if n == nil {
			continue
		}
		if last := len(n.provisional) - 1; last >= 0 && n.provisional[last].last == t-1 {
			n.provisional[last].last = t
		} else {
			n.provisional = append(n.provisional, span{t, t})
		}
	}
}

// lastsWhileProvisional lets what a provisional write replaced last for as long as the file stays provisional.
func lastsWhileProvisional(n *inodeHistory, held int) int {
	i := sort.Search(len(n.provisional), func(i int) bool { return n.provisional[i].last >= held })
	if i < len(n.provisional) && n.provisional[i].first <= held {
		return n.provisional[i].last
	}
	return held
}

func recordUndefined(o *Oracle, t int, step *validfinder.Step) {
	for _, id := range step.Undefined {
		if n := o.inodes[id]; n != nil && n.undefined == 0 {
			n.undefined = t
		}
	}
}

func exemptIfUndefined(j *judgement, n *inodeHistory) exemption {
	if n.undefined != 0 && n.undefined <= j.Started {
		return exemptsData
	}
	return exemptsNothing
}

// exemptIfUnlinked applies to a file that has lost a name, by an unlink or a rename, since the last sync.
func exemptIfUnlinked(j *judgement, n *inodeHistory) exemption {
	synced := j.syncs.latest(j.Done).floor
	for _, l := range n.links {
		places := l.places.upTo(j.Started)
		unlinked := synced < l.removed && l.removed <= j.Started
		renamed := len(places) > 1 && synced < places[len(places)-1].since
		if unlinked || renamed {
			return exemptsContents
		}
	}
	return exemptsNothing
}
