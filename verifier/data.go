package verifier

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// judgeData judges each block of a file's first size bytes. For each code it reports the first block that is wrong.
func (j *judgement) judgeData(n *inodeHistory, got *tree.Inode, name string, size int64) {
	indexes := slices.Collect(maps.Keys(n.blocks))
	for _, b := range got.Blocks {
		if n.blocks[b.Index] == nil {
			indexes = append(indexes, b.Index)
		}
	}
	slices.Sort(indexes)
	others, doubtful := j.alternativesOf(n), j.doubtful(n)
	reported := map[Code]bool{}
	for _, index := range indexes {
		block, length := got.Block(index), lengthWithin(index, size)
		if length <= 0 {
			break
		}
		if holdsBlock(doubtful, index) {
			continue
		}
		f, wrong := j.judgeBlock(n, block, length, others)
		if wrong && !reported[f.Code] {
			reported[f.Code], f.Path = true, name
			j.report(f, j.about(n, name, j.dataClaim(n, block, length, others)))
		}
	}
}

// lengthWithin says how much of a block lies within a file of some size.
func lengthWithin(index, size int64) int { return int(min(size-index*tree.BlockSize, tree.BlockSize)) }

// judgeBlock returns the finding for the first length bytes of a block, if they are wrong. It has no path yet.
func (j *judgement) judgeBlock(n *inodeHistory, got tree.Block, length int, others []*alternatives) (Finding, bool) {
	history := cmp.Or(n.blocks[got.Index], &blockHistory{})
	breaks := func(held int) (promise, bool) { return broken(held, j.Done, j.syncs, n.dataPromises, history.promises) }
	held := j.heldOnDisk(n, history.values.lastHeld(j.Started, func(b tree.Block) bool { return b.Sum == got.Sum }))
	p, wrong := breaks(held)
	if wrong && got.Bytes() != nil {
		// A block can mix versions: the size cuts it short, or the file system's own blocks are smaller.
		held = max(held, j.heldOnDisk(n, history.values.lastHeld(j.Started, matchBytes(got.Bytes()[:length]))))
		p, wrong = breaks(held)
	}
	allows := func(a *alternatives) bool {
		return a.covers(got.Index, history.promises.latest(j.Done)) && a.allows(got, length)
	}
	if !wrong || slices.ContainsFunc(others, allows) {
		return Finding{}, false
	}
	want := history.values.at(max(p.floor, n.created))
	want.Index = got.Index

	// hadData says that a promise rules out a hole here. The file system has then not allocated the block anew.
	dataPromise, hadData := breaks(history.values.lastHeld(j.Started, tree.Block.Zero))
	rule, hasRule := j.unsyncedBlockRule(hadData)
	oldContents := held == never && j.showsOldContents(history, got, length)
	changed := j.lastChange(n, history, got.Index)
	if held == never && !hadData && rule.Level != specs.Bug {
		// Any operation since the promise may have given the hole a block. One that fills it with zeros, as a copy
		// of another hole does, leaves no trace in the history. What the block held before cannot always be
		// recognised: it may be a deleted file's data, or be decrypted when it is read.
		changed = j.Started
	}
	_, synced := breaks(changed - 1)
	if !synced && !hasRule {
		// The block is being rewritten, and this file system may point at it before it has been written.
		return Finding{}, false
	}

	code, found := DataNeverWritten, got.String()
	if oldContents {
		code = OldDiskContents
		found = fmt.Sprintf("the disk's old contents in the block at offset %d", got.Index*tree.BlockSize)
	}
	switch {
	case oldContents && hadData && bytes.HasPrefix(tree.OldBlock(got.Index).Bytes(), got.Bytes()[:length]):
		// The promised data never reached the disk. That has the same title whether free space holds zeros or not.
		p, code = dataPromise, DurableDataLost
	case held != never || got.Zero():
		code = DurableDataLost
	case !synced:
		p = promise{Promise: rule}
	}
	if !synced && rule.Level.Compare(p.Level) < 0 {
		p.Promise = rule
	}
	f := p.finding(code, "", want.String(), found)
	onlySum := func(b tree.Block) bool { return b.Bytes() == nil }
	f.bySum = held == never && (onlySum(got) || history.values.lastHeld(j.Started, onlySum) != never)
	return f, true
}

// lastChange returns the time at which a block last changed. A hole changes too when the
// file grows over it, since a file system that has no holes must then write its zeros.
func (j *judgement) lastChange(n *inodeHistory, history *blockHistory, index int64) int {
	changed := 1 + n.sizes.lastHeld(j.Started, func(s size) bool { return s.bytes <= index*tree.BlockSize })
	if past := history.values.upTo(j.Started); len(past) > 0 {
		changed = max(changed, past[len(past)-1].since)
	}
	return changed
}

// unsyncedBlockRule returns the gravest rule about a block whose last change no promise covers yet.
func (j *judgement) unsyncedBlockRule(hadData bool) (specs.Promise, bool) {
	rule, hasRule := j.rules[specs.NoForeignData]
	overwrites, safe := j.rules[specs.SafeOverwrites]
	if safe && hadData && (!hasRule || overwrites.Level.Compare(rule.Level) > 0) {
		return overwrites, true
	}
	return rule, hasRule
}

// showsOldContents says whether each of the first length bytes of a block is either from
// one of its versions or from before mkfs.
func (j *judgement) showsOldContents(history *blockHistory, got tree.Block, length int) bool {
	if got.Bytes() == nil {
		return false
	}
	matched := matchBytes(got.Bytes()[:length])
	return matched(tree.OldBlock(got.Index)) || history.values.lastHeld(j.Started, matched) != never
}

// matchBytes returns a function to be called with one version of a block after another.
// That returns true once each byte of got has been at the same offset in some version.
func matchBytes(got []byte) func(tree.Block) bool {
	unmatched := make([]int, len(got))
	for i := range unmatched {
		unmatched[i] = i
	}
	return func(version tree.Block) bool {
		if data := version.Bytes(); data != nil {
			unmatched = slices.DeleteFunc(unmatched, func(i int) bool { return data[i] == got[i] })
		}
		return len(unmatched) == 0
	}
}
