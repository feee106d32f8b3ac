package verifier

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// judgeData judges each block of the first size bytes, and reports the first of each kind that is wrong.
func (j *judgement) judgeData(n *life, got *tree.Inode, name string, size int64) {
	if n.undefined != 0 && n.undefined <= j.Started {
		return
	}
	indexes := slices.Collect(maps.Keys(n.blocks))
	for _, b := range got.Blocks {
		if n.blocks[b.Index] == nil {
			indexes = append(indexes, b.Index)
		}
	}
	slices.Sort(indexes)
	shift := j.unsyncedShift(n)
	reported := map[Code]bool{}
	for _, index := range indexes {
		length := min(size-index*tree.BlockSize, tree.BlockSize)
		if length <= 0 {
			break
		}
		if f, wrong := j.judgeBlock(n, got.Block(index), int(length), shift); wrong && !reported[f.Code] {
			reported[f.Code], f.Path = true, name
			j.report(f.claiming(j.about(n, name, j.dataClaim(n, got.Block(index), int(length), shift))))
		}
	}
}

// judgeBlock judges the first length bytes of a block.
func (j *judgement) judgeBlock(n *life, got tree.Block, length int, shift *shifted) (Finding, bool) {
	history := n.blocks[got.Index]
	if history == nil {
		history = &blockLife{}
	}
	held := n.heldOnDisk(history.values.lastHeld(j.Started, func(b tree.Block) bool { return b.Sum == got.Sum }))
	v, wrong := broken(held, j.Done, j.syncs, n.dataVows, history.vows)
	if wrong && got.Bytes() != nil {
		// A block can mix versions: the size cuts it short, or the file system's own blocks are smaller.
		held = max(held, n.heldOnDisk(history.values.lastHeld(j.Started, explains(got.Bytes()[:length]))))
		v, wrong = broken(held, j.Done, j.syncs, n.dataVows, history.vows)
	}
	if !wrong || history.vows.latest(j.Done).made <= j.lastShift(n) && shift.allows(got, length) {
		return Finding{}, false
	}
	want := history.values.at(max(v.floor, n.born))
	want.Index = got.Index
	// A gap changes too when the file grows over it: nothing has promised its zeros yet, and without holes they must be written.
	changed := 1 + n.sizes.lastHeld(j.Started, func(s size) bool { return s.bytes <= got.Index*tree.BlockSize })
	if past := history.values.upTo(j.Started); len(past) > 0 {
		changed = max(changed, past[len(past)-1].since)
	}
	// Only a block that has been a hole since it was promised can have been allocated anew.
	kept, hadData := broken(history.values.lastHeld(j.Started, tree.Block.Zero), j.Done, j.syncs, n.dataVows, history.vows)
	rule, ruled := j.unsettledRule(hadData)
	old := held == never && j.showsOldContents(history, got, length)
	if old && !hadData && rule.Level != specs.Bug {
		// Any operation since the promise may have given the hole a block. One that fills it with zeros, as a copy
		// of another hole does, leaves no trace in the history.
		changed = j.Started
	}
	_, settled := broken(changed-1, j.Done, j.syncs, n.dataVows, history.vows)
	if !settled && !ruled {
		// The block is being rewritten, and this file system may point at it before it has been written.
		return Finding{}, false
	}
	code, found := DataNeverWritten, got.String()
	if old {
		code = OldDiskContents
		found = fmt.Sprintf("the disk's old contents in the block at offset %d", got.Index*tree.BlockSize)
	}
	switch {
	case old && hadData && bytes.HasPrefix(tree.OldBlock(got.Index).Bytes(), got.Bytes()[:length]):
		// The loss has the title that it has on an image whose free space is zeros.
		v = kept
		fallthrough
	case held != never || got.Zero():
		code = DurableDataLost
	case !settled:
		v = vow{Promise: rule}
	}
	if !settled && rule.Level.Compare(v.Level) < 0 {
		v.Promise = rule
	}
	return v.finding(code, "", want.String(), found), true
}

// unsettledRule returns the gravest rule that covers a block whose last change no promise covers yet.
func (j *judgement) unsettledRule(hadData bool) (specs.Promise, bool) {
	rule, ruled := j.rules[specs.NoForeignData]
	overwrites, safe := j.rules[specs.SafeOverwrites]
	if safe && hadData && (!ruled || overwrites.Level.Compare(rule.Level) > 0) {
		return overwrites, true
	}
	return rule, ruled
}

// showsOldContents says whether each of the first length bytes of a block is either from
// one of its versions or from before mkfs.
func (j *judgement) showsOldContents(history *blockLife, got tree.Block, length int) bool {
	if got.Bytes() == nil {
		return false
	}
	explained := explains(got.Bytes()[:length])
	return explained(tree.OldBlock(got.Index)) || history.values.lastHeld(j.Started, explained) != never
}

// explains returns a test to be given a block's versions, newest first. It holds once each byte of got has been in one of them.
func explains(got []byte) func(tree.Block) bool {
	open := make([]int, len(got))
	for i := range open {
		open[i] = i
	}
	return func(version tree.Block) bool {
		if data := version.Bytes(); data != nil {
			open = slices.DeleteFunc(open, func(i int) bool { return data[i] == got[i] })
		}
		return len(open) == 0
	}
}

// shifted is what a collapse or an insert that no promise covers yet allows. These move
// one extent at a time, and a later write can land in place before the move does. So from
// their offset on, a block may hold zeros or any data that the file has had since its last promise.
type shifted struct {
	from   int64
	blocks map[[sha256.Size]byte]tree.Block
}

func (j *judgement) lastShift(n *life) int {
	if past := n.shifts.upTo(j.Started); len(past) > 0 {
		return past[len(past)-1].since
	}
	return 0
}

func (j *judgement) unsyncedShift(n *life) *shifted {
	floor := max(j.syncs.latest(j.Done).floor, n.dataVows.latest(j.Done).floor)
	shifts := n.shifts.upTo(j.Started)[len(n.shifts.upTo(floor)):]
	if len(shifts) == 0 {
		return nil
	}
	s := &shifted{from: forever, blocks: map[[sha256.Size]byte]tree.Block{{}: {}}}
	for _, shift := range shifts {
		s.from = min(s.from, shift.value/tree.BlockSize)
	}
	for index, history := range n.blocks {
		for _, v := range history.values.upTo(j.Started)[max(len(history.values.upTo(floor))-1, 0):] {
			if index >= s.from {
				s.blocks[v.value.Sum] = v.value
			}
		}
	}
	return s
}

func (s *shifted) allows(got tree.Block, length int) bool {
	if s == nil || got.Index < s.from {
		return false
	}
	if _, ok := s.blocks[got.Sum]; ok || got.Bytes() == nil {
		return ok
	}
	explained := explains(got.Bytes()[:length])
	for _, b := range s.blocks {
		if explained(b) {
			return true
		}
	}
	return false
}
