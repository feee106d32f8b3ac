package verifier

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// judgeTail applies SizeFollowsData. A file's last byte may be zero only if it has been so at some time since the
// file first grew over it. Earlier blocks are not held to that, since their writes may complete in any order.
// Nor is a last block that is all zeros, as an unwritten extent is.
func (j *judgement) judgeTail(n *inodeHistory, got *tree.Inode, name string) {
	rule, ok := j.rules[specs.SizeFollowsData]
	if !ok || got.Size == 0 {
		return
	}
	last := got.Size - 1
	index, offset := last/tree.BlockSize, last%tree.BlockSize
	history, data := n.blocks[index], got.Block(index).Bytes()
	sizes := n.sizes.upTo(j.Started)
	grown := slices.IndexFunc(sizes, func(s version[size]) bool { return s.value.bytes > last })
	if history == nil || got.Block(index).Zero() || data == nil || data[offset] != 0 || grown < 0 {
		return
	}
	mayBeZero := func(b tree.Block) bool { return b.Bytes() == nil || b.Bytes()[offset] == 0 }
	moved := func(a *alternatives) bool { return index >= a.from }
	if j.heldOnDisk(n, history.values.lastHeld(j.Started, mayBeZero)) >= sizes[grown].since ||
		slices.ContainsFunc(j.alternativesOf(n), moved) {
		return
	}
	zeros := 1
	for int(offset) >= zeros && data[int(offset)-zeros] == 0 {
		zeros++
	}
	f := promise{Promise: rule}.finding(EndsInZeros, name, "data up to the end, or a shorter file",
		fmt.Sprintf("size %d, with zeros from offset %d on", got.Size, got.Size-int64(zeros)))
	j.report(f, j.about(n, name, j.tailClaim(n, last)))
}

// tailClaim asks that the byte at an offset is data, if the file has it. It is nil if the file has been longer,
// since the byte then need not be its last.
func (j *judgement) tailClaim(n *inodeHistory, last int64) *Claim {
	if n.sizes.lastHeld(j.Started, func(s size) bool { return s.bytes > last+1 }) != never {
		return nil
	}
	c := &Claim{Aspect: OfData, Bytes: tree.Range{Start: last, End: last + 1}, MayLack: true}
	for _, v := range n.blocks[last/tree.BlockSize].values.upTo(j.Started) {
		var p Pattern
		if data := v.value.Bytes(); data != nil {
			p[last%int64(len(p))] = data[last%tree.BlockSize]
		}
		if p != (Pattern{}) && !slices.Contains(c.Patterns, p) {
			c.Patterns = append(c.Patterns, p)
		}
	}
	return c
}
