package verifier

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// The other checks judge each byte alone. This one looks at all that an atomic change concerns, for a witness that the
// change has reached the disk and another that it has not. A value that some other operation explains is no witness.

// An atomicChange is a change of data and sizes that must be all there or not at all.
type atomicChange struct {
	specs.Promise
	// first and last are the times of its first write and of its commit or abort. They are equal if it is one call.
	first, last int
	// spoiled is the time of an operation that has changed its file from outside it, or forever.
	spoiled int
	durable bool // its last operation promises it, so the other checks do from then on
	files   []*inodeHistory
	blocks  map[*inodeHistory]map[int64]bool // those that it changes
}

// recordAtomic follows the atomic changes through the operation at time t.
func (o *Oracle) recordAtomic(t int, step *validfinder.Step) {
	for id, c := range o.staging {
		c.addBlocks(o, step)
		switch {
		case slices.Contains(step.Staged, id):
			continue
		case slices.Contains(step.Provisional, id):
			c.spoiled = t
		default:
			c.last = t
		}
		delete(o.staging, id)
	}
	terms, atomic := o.rules[specs.UntornWrites]
	if step.AtomicBy != "" {
		terms = specs.Promise{Level: specs.Bug, Source: step.AtomicBy}
	} else if !atomic || !step.Untorn {
		return
	}
	c := &atomicChange{Promise: terms, first: t, last: t, spoiled: forever,
		durable: step.Promise.Scope != validfinder.Nothing, blocks: map[*inodeHistory]map[int64]bool{}}
	for _, id := range step.Opened() {
		if n := o.inodes[id]; n != nil && c.blocks[n] == nil {
			c.files, c.blocks[n] = append(c.files, n), map[int64]bool{}
		}
	}
	switch subject := step.Touched[0]; {
	case o.staging[subject] != nil:
		return // it has begun already
	case slices.Contains(step.Staged, subject):
		c.first, c.last, o.staging[subject] = t+1, forever, c
	default:
		c.addBlocks(o, step)
	}
	o.atomicChanges = append(o.atomicChanges, c)
}

func (c *atomicChange) addBlocks(o *Oracle, step *validfinder.Step) {
	for _, change := range step.Inodes {
		if blocks := c.blocks[o.inodes[change.Inode]]; blocks != nil {
			for _, b := range change.Blocks {
				blocks[b.Index] = true
			}
		}
	}
}

// A witness is a part of a recovered file that tells on which side of an atomic change the disk is.
type witness struct {
	file  *inodeHistory
	what  string
	claim *Claim // passed by a file that is on the other side
}

// A testimony has the first witness of each sort in one file. Any may be nil.
type testimony struct{ done, undone, uncommitted *witness }

func (t *testimony) add(other testimony) {
	*t = testimony{cmp.Or(t.done, other.done), cmp.Or(t.undone, other.undone), cmp.Or(t.uncommitted, other.uncommitted)}
}

func (j *judgement) judgeAtomicChanges() {
	for _, c := range j.atomicChanges {
		if c.first <= j.Started && j.Started < c.spoiled && !j.isPromised(c) {
			j.judgeAtomic(c)
		}
	}
}

// isPromised says whether the whole change is durable, so that each byte has to be new.
func (j *judgement) isPromised(c *atomicChange) bool {
	open := func(n *inodeHistory) bool { return j.keeps(c.last-1, n.dataPromises) }
	return c.last <= j.Done && (c.durable || !slices.ContainsFunc(c.files, open))
}

func (j *judgement) judgeAtomic(c *atomicChange) {
	var all testimony
	for _, n := range c.files {
		if j.seen[n] == nil || j.exemption(n) != exemptsNothing || len(j.alternativesOf(n)) > 0 || j.inDoubt(n) {
			continue
		}
		var own testimony
		for _, index := range slices.Sorted(maps.Keys(c.blocks[n])) {
			own.add(j.examineBlock(c, n, index))
		}
		own.add(j.examineSize(c, n))
		if own.done != nil && own.undone != nil {
			all.done, all.undone = own.done, own.undone // only two witnesses in one file make a claim
		}
		all.add(own)
	}
	p := promise{Promise: c.Promise}
	switch {
	case all.uncommitted != nil:
		n, path := all.uncommitted.file, j.seen[all.uncommitted.file].path
		f := p.finding(UncommittedWriteShows, path, "only what was committed", all.uncommitted.what)
		j.report(f, j.about(n, path, all.uncommitted.claim))
	case all.done != nil && all.undone != nil:
		j.reportTear(p, c, all.done, all.undone)
	}
}

func (j *judgement) reportTear(p promise, c *atomicChange, done, undone *witness) {
	path := j.seen[undone.file].path
	f := p.finding(AtomicChangeTorn, path, fmt.Sprintf("all that operation %d changes, or none of it", c.last),
		done.what+", but "+undone.what)
	if done.file != undone.file {
		f.Found = done.what + " of " + j.seen[done.file].path + ", but " + undone.what
		j.report(f, nil)
		return
	}
	either := &Claim{Aspect: OfFile}
	for _, w := range []*witness{done, undone} {
		isFile := &Claim{Aspect: OfType, Values: []string{string(tree.File)}}
		either.Files = append(either.Files, &File{Aspects: []*Claim{isFile, w.claim}})
	}
	j.report(f, j.about(undone.file, path, either))
}

// An origin is a set of the periods, as an atomic change divides them, in which a byte has had some value.
type origin uint8

const (
	beforeChange origin = 1 << iota
	withinChange        // written after its beginning, and replaced or discarded before its end
	byChange            // what its end leaves
	afterChange
)

// A candidate is contents that a block may have by the other checks.
type candidate struct {
	data []byte
	origin
}

// candidates returns nil if only the sum of one is known.
func (j *judgement) candidates(c *atomicChange, n *inodeHistory, index int64) (all []candidate) {
	history, held := n.blocks[index], j.Started
	versions := slices.Insert(slices.Clone(history.values.upTo(j.Started)), 0, version[tree.Block]{})
	for _, v := range slices.Backward(versions) {
		if held < 0 || !j.keeps(j.heldOnDisk(n, held), n.dataPromises, history.promises) {
			break
		}
		data := v.value.Bytes()
		switch {
		case data == nil:
			return nil
		case v.since > c.last:
			// On the way to a later write, the block may read as a hole.
			all = append(all, candidate{data, afterChange}, candidate{tree.Block{}.Bytes(), afterChange})
		case v.since < c.first && held >= c.last:
			all = append(all, candidate{data, beforeChange | byChange})
		case v.since < c.first:
			all = append(all, candidate{data, beforeChange})
		case held >= c.last:
			all = append(all, candidate{data, byChange})
		default:
			all = append(all, candidate{data, withinChange})
		}
		held = v.since - 1
	}
	return all
}

func (j *judgement) examineBlock(c *atomicChange, n *inodeHistory, index int64) (t testimony) {
	got, length := j.seen[n].Block(index).Bytes(), lengthWithin(index, j.seen[n].Size)
	candidates := j.candidates(c, n, index)
	if got == nil || candidates == nil || length <= 0 {
		return t
	}
	origins, periods := make([]origin, length), origin(0)
	for _, v := range candidates {
		periods |= v.origin
		for i := range origins {
			if v.data[i] == got[i] {
				origins[i] |= v.origin
			}
		}
	}
	// firstOutside is about the first byte that has had its value in none of some periods.
	firstOutside := func(periods origin, what string) *witness {
		start := slices.IndexFunc(origins, func(o origin) bool { return o&periods == 0 })
		if start < 0 {
			return nil
		}
		var right [][]byte
		for _, v := range candidates {
			if v.origin&periods != 0 {
				right = append(right, v.data)
			}
		}
		claim := rangeClaim(right, got, index, start, length)
		claim.MayLack = true
		return &witness{n, fmt.Sprint(what, " at offset ", claim.Bytes.Start), claim}
	}
	if slices.Contains(origins, 0) {
		// The file system may show foreign data in an unsynced block, but not in place of the change's own.
		if periods&(byChange|afterChange) == byChange {
			t.undone = firstOutside(byChange, "foreign data")
			// If the block had promised data and no write since, only the change can have replaced that.
			if old := n.blocks[index].values.upTo(c.first - 1); len(old) > 0 &&
				!j.keeps(j.heldOnDisk(n, old[len(old)-1].since-1), n.dataPromises) {
				t.done = firstOutside(beforeChange, "a new block")
			}
		}
		return t
	}
	t.uncommitted = firstOutside(beforeChange|byChange|afterChange, "uncommitted data")
	t.done = firstOutside(beforeChange|afterChange, "new data")
	t.undone = firstOutside(byChange|afterChange, "old data")
	return t
}

// sizesFrom returns the range from the least to the greatest size that n has had from one time to another.
func (n *inodeHistory) sizesFrom(first, last int) tree.Range {
	least, greatest := n.sizes.at(first).bytes, n.sizes.at(first).bytes
	for _, v := range n.sizes.upTo(last)[len(n.sizes.upTo(first)):] {
		least, greatest = min(least, v.value.bytes), max(greatest, v.value.bytes)
	}
	return tree.Range{Start: least, End: min(greatest, forever-1) + 1}
}

func (j *judgement) examineSize(c *atomicChange, n *inodeHistory) (t testimony) {
	got := j.seen[n].Size
	outside := func(what string, ranges ...tree.Range) *witness {
		if slices.ContainsFunc(ranges, func(r tree.Range) bool { return r.Start <= got && got < r.End }) {
			return nil
		}
		return &witness{n, fmt.Sprint(what, " size ", got), &Claim{Aspect: OfSize, Sizes: ranges}}
	}
	floor := max(j.syncs.latest(j.Done).floor, n.dataPromises.latest(j.Done).floor)
	for _, earlier := range slices.Backward(j.atomicChanges) {
		// A promise within an earlier change does not cover that, so the size from before it can come back.
		if earlier != c && earlier.blocks[n] != nil && earlier.first <= floor && floor < earlier.last {
			floor = earlier.first - 1
		}
	}
	before := n.sizesFrom(min(floor, c.first-1), c.first-1)
	if j.Started < c.last {
		t.uncommitted = outside("the uncommitted", before)
		return t
	}
	since := n.sizesFrom(c.last, j.Started)
	if c.first < c.last {
		t.uncommitted = outside("the uncommitted", before, since)
	}
	if n.sizes.at(c.first-1).bytes != n.sizes.at(c.last).bytes {
		t.undone = outside("the old", since)
		if only := since.End == since.Start+1; only && got == since.Start {
			t.done = outside("the new", before)
		}
		return t
	}
	// The size has stayed, but an earlier one can cut off what the change has written.
	var end int64
	for index := range c.blocks[n] {
		if !n.blocks[index].values.at(c.last).Zero() {
			end = max(end, index*tree.BlockSize+1)
		}
	}
	t.undone = outside("the old", tree.Range{Start: min(end, since.Start), End: forever})
	return t
}
