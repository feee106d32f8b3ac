package verifier

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/tree"
)

// Claim is a broken promise in a form that a reproducer can test: one of Paths exists, and is as Aspect asks.
// The tree that gave the finding fails the test. Unless the claim is Loose, every tree that the oracle allows passes.
type Claim struct {
	Paths []string
	// Absent changes the test to: one of Paths does not exist.
	Absent bool
	// Guard, if not empty, is a path that need not survive. A tree that lacks it passes.
	Guard string
	// Loose says that a path may rightly lead to another file, of which the claim is not true.
	Loose bool

	Aspect Aspect
	Key    string
	Values []string
	Sizes  []tree.Range
	// MayLack says that the extended attribute may be absent, or that the file may end before Bytes does.
	MayLack bool
	OrLater bool // the modification time may be later
	Bytes   tree.Range
	// Patterns are the allowed data and Instead is the data that was found. The byte for the offset o is at o%8.
	Patterns []Pattern
	Instead  Pattern
	Files    []*File

	// Also has further claims that must hold, besides those that Whole works out.
	Also []*Claim
	from *judgement // nil if the oracle had no part in the claim
}

// Pattern is data that repeats.
type Pattern [8]byte

// Aspect is what a claim asks of a file, and says which of the claim's fields count.
type Aspect uint8

// The aspects.
const (
	OfName      Aspect = iota // nothing but that it exists
	OfType                    // Values: each a tree.Type
	OfMode                    // Values: the permission bits in octal
	OfOwner                   // Values: UID:GID
	OfTarget                  // Values
	OfXattr                   // Key, Values, MayLack
	OfState                   // Key, Values: in hexadecimal after 0x
	OfSize                    // Sizes
	OfData                    // each byte of Bytes is that of one of Patterns; MayLack
	OfReserved                // the byte at Bytes.Start is allocated, or within the file
	OfIdentity                // it is the inode that the path Key led to when the power failed
	OfLinkCount               // its link count matches its names
	OfReadable                // everything in and below it can be read
	OfFile                    // it is one of Files
	OfDistinct                // the two Paths are not names of one inode; neither has to exist
	// It has the mtime that the path Key had when the power failed; OrLater. Values: the recording's, in nanoseconds.
	OfMtime
)

// allowed returns the values up to now that ok accepts, newest first. ok also gets the last time that each was held.
func (l timeline[V]) allowed(now int, ok func(value V, held int) bool) (values []V) {
	for _, v := range slices.Backward(l.upTo(now)) {
		if ok(v.value, now) {
			values = append(values, v.value)
		}
		now = v.since - 1
	}
	if zero := *new(V); now >= 0 && ok(zero, now) {
		values = append(values, zero)
	}
	return values
}

// keeps says whether a value that was last held at a time breaks no promise.
func (j *judgement) keeps(held int, lists ...promises) bool {
	_, wrong := broken(held, j.Done, append(lists, j.syncs)...)
	return !wrong
}

func attributeClaim[V attribute](j *judgement, n *inodeHistory, key string, values timeline[V]) *Claim {
	c := &Claim{}
	effects := values.changedBy(n.effectPromises)
	kept := func(_ V, held int) bool { return j.keeps(held, n.attributePromises, effects) }
	for _, value := range values.allowed(j.Started, kept) {
		value.allowIn(c, key)
	}
	slices.Sort(c.Values)
	c.Values = slices.Compact(c.Values)
	return c
}

func (o owner) allowIn(c *Claim, _ string) {
	c.Aspect, c.Values = OfOwner, append(c.Values, o.String())
}

func (m mode) allowIn(c *Claim, _ string) {
	c.Aspect = OfMode
	if m != 0 {
		c.Values = append(c.Values, fmt.Sprintf("%o", uint32(m)&0o7777))
	}
}

func (s state) allowIn(c *Claim, key string) {
	c.Aspect, c.Key, c.Values = OfState, key, append(c.Values, s.String())
}

func (x xattr) allowIn(c *Claim, key string) {
	c.Aspect, c.Key, c.MayLack = OfXattr, key, c.MayLack || !x.present
	if x.present {
		c.Values = append(c.Values, x.value)
	}
}

// allowedSizes returns, ascending and merged, the sizes that judgeSize accepts.
func (j *judgement) allowedSizes(n *inodeHistory) (merged []tree.Range) {
	var ranges []tree.Range
	next := size{bytes: forever}
	_, shortest := j.shortestAllowed(n)
	n.sizes.allowed(j.Started, func(s size, held int) bool {
		r := j.sizesBetween(s, next)
		r.Start = max(r.Start, shortest)
		next, held = s, j.heldOnDisk(n, held)
		shrink, undone := broken(held, j.Done, n.shrinkPromises)
		if undone {
			r.End = min(r.End-1, n.sizes.at(shrink.made).bytes) + 1
		}
		if r.Start < r.End && j.keeps(held, n.dataPromises) {
			ranges = append(ranges, r)
		}
		return false
	})
	slices.SortFunc(ranges, func(a, b tree.Range) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && r.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, r.End)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// allowedBlocks returns the contents that a block may have. It is nil where only their sums are known.
func (j *judgement) allowedBlocks(n *inodeHistory, index int64, others []*alternatives) (versions [][]byte) {
	history := cmp.Or(n.blocks[index], &blockHistory{})
	blocks := history.values.allowed(j.Started, func(_ tree.Block, held int) bool {
		return j.keeps(j.heldOnDisk(n, held), n.dataPromises, history.promises)
	})
	for _, a := range others {
		if a.covers(index, history.promises.latest(j.Done)) {
			blocks = slices.AppendSeq(blocks, maps.Values(a.contents))
		}
	}
	for _, b := range blocks {
		if b.Bytes() == nil {
			return nil
		}
		versions = append(versions, b.Bytes())
	}
	return versions
}

// dataClaim is about the first wrong bytes of a block. It is nil where only the sums of blocks are known.
func (j *judgement) dataClaim(n *inodeHistory, got tree.Block, length int, others []*alternatives) *Claim {
	right, wrong := j.allowedBlocks(n, got.Index, others), got.Bytes()
	if right == nil || wrong == nil {
		return nil
	}
	start := 0
	for start < length && slices.ContainsFunc(right, func(v []byte) bool { return v[start] == wrong[start] }) {
		start++
	}
	if start == length {
		return nil
	}
	c := rangeClaim(right, wrong, got.Index, start, length)
	sizes := j.allowedSizes(n)
	c.MayLack = len(sizes) == 0 || sizes[0].Start < c.Bytes.End
	return c
}

// rangeClaim asks for the bytes of a block from start on, for as long as each of its right versions and the wrong one
// keeps repeating the same 8 bytes. wrong may be nil.
func rangeClaim(right [][]byte, wrong []byte, index int64, start, length int) *Claim {
	const period = len(Pattern{})
	end := min(start+period, length)
	changes := func(v []byte) bool { return v != nil && v[end] != v[end-period] }
	for end < length && !changes(wrong) && !slices.ContainsFunc(right, changes) {
		end++
	}
	pattern := func(v []byte) (p Pattern) {
		for i := start; i < min(start+period, end); i++ {
			p[i%period] = v[i]
		}
		return p
	}
	base := index * tree.BlockSize
	c := &Claim{Aspect: OfData, Bytes: tree.Range{Start: base + int64(start), End: base + int64(end)}}
	if wrong != nil {
		c.Instead = pattern(wrong)
	}
	for _, v := range right {
		c.Patterns = append(c.Patterns, pattern(v))
	}
	slices.SortFunc(c.Patterns, func(a, b Pattern) int { return bytes.Compare(a[:], b[:]) })
	c.Patterns = slices.Compact(c.Patterns)
	return c
}

// reservedClaim is about the last block of a range that is gone, if every allowed version has that block.
func (j *judgement) reservedClaim(n *inodeHistory, got *tree.Inode) *Claim {
	kept := func(_ []tree.Range, held int) bool { return j.keeps(held, n.reservedPromises) }
	versions := n.reserved.allowed(j.Started, kept)
	for _, r := range slices.Concat(versions...) {
		last := tree.Range{Start: (r.End - 1) / tree.BlockSize * tree.BlockSize, End: r.End}
		lacks := func(ranges []tree.Range) bool { return !reserves(&tree.Inode{Reserved: ranges}, last) }
		if !reserves(got, last) && !slices.ContainsFunc(versions, lacks) {
			return &Claim{Aspect: OfReserved, Bytes: last}
		}
	}
	return nil
}

// unstableClaim says that a path is as it was before a clean unmount, where a claim can say that.
func unstableClaim(before *tree.Tree, d tree.Difference) *Claim {
	c := &Claim{Paths: []string{d.Path}, Absent: d.Aspect == tree.Extra}
	if c.Absent {
		return c
	}
	if d.Aspect != tree.Missing && d.Aspect != "size" {
		return nil
	}
	n := lookUp(before, d.Path)
	c.Also = []*Claim{{Paths: c.Paths, Aspect: OfFile, Files: []*File{fileLike(n)}}}
	if d.Aspect == "size" {
		c.Aspect, c.Sizes = OfSize, []tree.Range{{Start: n.Size, End: n.Size + 1}}
	}
	return c
}

// fileLike returns a File that has the attributes of n and the data of its first blocks.
func fileLike(n *tree.Inode) *File {
	f := &File{Aspects: []*Claim{{Aspect: OfType, Values: []string{string(n.Type)}}}}
	add := func(value interface{ allowIn(*Claim, string) }, key string) {
		c := &Claim{}
		value.allowIn(c, key)
		f.Aspects = append(f.Aspects, c)
	}
	add(mode(n.Mode), "")
	add(owner{n.UID, n.GID}, "")
	for _, key := range slices.Sorted(maps.Keys(n.Xattrs)) {
		add(xattr{n.Xattrs[key], true}, key)
	}
	if n.Type == tree.Symlink {
		f.Aspects = append(f.Aspects, &Claim{Aspect: OfTarget, Values: []string{n.Target}})
	}
	if n.Type == tree.File {
		f.Aspects = append(f.Aspects, &Claim{Aspect: OfSize, Sizes: []tree.Range{{Start: n.Size, End: n.Size + 1}}})
	}
	for _, b := range n.Blocks[:min(len(n.Blocks), mostBlocks)] {
		if data := b.Bytes(); data != nil {
			f.Aspects = append(f.Aspects, blockClaims([][]byte{data}, b.Index, n.Size)...)
		}
	}
	return f
}
