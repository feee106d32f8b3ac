package screen

import (
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/powercut/powercut/statex"
)

// tryOverwrites judges the later states in which file data has been overwritten in place, but no
// metadata has landed. They recover as r did, so they cost no recovery.
func (x *screening) tryOverwrites(r recovered, from int) (shows bool) {
	if len(r.Reads.Data) == 0 || !x.mayLose() {
		return false
	}
	used := func(entry int) bool { return x.overlaps(x.Recording.Log[entry], r.used) }
	for pos := from; pos < len(x.Recording.Log); {
		pos = x.Recording.NextFlush(pos + 1)
		state := x.Space.Losing(pos, used)
		if !r.standsFor(state) || x.effort.Lose != statex.AnyLoss && len(state.Lost()) > x.effort.Lose {
			break
		}
		if slices.ContainsFunc(r.Reads.Data, func(block int64) bool { return !state.Agrees(r.state, block) }) {
			shows = x.Judge(r.Recovery, state) || shows
		}
	}
	return shows
}

func (x *screening) overlaps(e statex.Entry, blocks []int64) bool {
	first, end := x.Space.BlocksOf(e)
	return slices.ContainsFunc(blocks, func(block int64) bool { return first <= block && block < end })
}

// overwritesData says whether a write between two positions hits a block that holds a file's data at the first.
func (x *screening) overwritesData(from, to int) bool {
	if !x.Target.Profile.PlainData {
		return false
	}
	sums, state, old := x.dataSums(), x.Space.InOrder(from), make([]byte, statex.BlockSize)
	for _, e := range x.Recording.Log[from:to] {
		for block := range x.blocksOf(e) {
			if _, err := state.ReadAt(old, block*statex.BlockSize); err == nil && sums[sha256.Sum256(old)] {
				return true
			}
		}
	}
	return false
}

// dataSums returns those of all blocks that a file has had.
func (s Subject) dataSums() map[[sha256.Size]byte]bool {
	sums := map[[sha256.Size]byte]bool{}
	for _, n := range s.Watched.Initial.Inodes {
		for _, b := range n.Blocks {
			sums[b.Sum] = true
		}
	}
	for _, step := range s.Watched.Steps {
		for _, change := range step.Inodes {
			for _, b := range change.Blocks {
				sums[b.Sum] = true
			}
		}
	}
	return sums
}

// blocksOf yields the blocks that an entry writes to or discards.
func (x *screening) blocksOf(e statex.Entry) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for block, end := x.Space.BlocksOf(e); block < end; block++ {
			if !yield(block) {
				return
			}
		}
	}
}
