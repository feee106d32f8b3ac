package statex

import (
	"maps"
	"math"
	"slices"
)

// A tear is a block of BlockSize whose units are from different times: some hold
// the write landed, while others lack the write missing, which is no later.
type tear struct{ missing, landed int }

// Unit returns the number of bytes that land or are lost together.
func (s State) Unit() int64 { return s.space.unit() }

// TornBlocks lists the blocks of BlockSize that a disk which writes such blocks whole could not hold, ascending.
func (s State) TornBlocks() []int64 { return slices.Sorted(maps.Keys(s.tears())) }

func (s State) tears() map[int64]tear {
	space := s.space
	if space.unit() == BlockSize {
		return nil
	}
	suspects := map[int64]bool{}
	for _, p := range s.lost {
		suspects[space.numberOf(p)] = true
	}
	if s.cut < len(space.pieces) {
		suspects[space.numberOf(s.cut)] = true
	}
	tears := map[int64]tear{}
	for number := range suspects {
		t := tear{missing: math.MaxInt, landed: -1}
		for _, b := range space.indexes([]int64{number}) {
			pieces, held := space.blocks[b].pieces, s.landed(b)
			if held != noPiece {
				t.landed = max(t.landed, space.pieces[held].write)
			}
			if newer, _ := slices.BinarySearch(pieces, held+1); newer < len(pieces) {
				t.missing = min(t.missing, space.pieces[pieces[newer]].write)
			}
		}
		if t.missing <= t.landed {
			tears[number] = t
		}
	}
	return tears
}

// numberOf returns the block of BlockSize that a piece lies in.
func (s *Space) numberOf(piece int) int64 {
	return (s.blocks[s.pieces[piece].block].number << s.unitShift) / BlockSize
}

// Untorn returns the two states nearest to s that have no torn block. In the first each such block is as it was
// before the oldest write that it lacks a part of. In the second it has all of the newest that it has a part of.
func (s State) Untorn() (older, newer State) {
	space, tears := s.space, s.tears()
	older, newer = s, s
	older.lost = slices.Clone(s.lost)
	for number, t := range tears {
		for _, b := range space.indexes([]int64{number}) {
			for _, p := range space.blocks[b].pieces {
				if space.pieces[p].write >= t.missing && p < s.cut {
					older.lost = append(older.lost, p)
				}
				if space.pieces[p].write <= t.landed {
					newer.cut = max(newer.cut, p+1)
				}
			}
		}
	}
	slices.Sort(older.lost)
	older.lost = slices.Compact(older.lost)
	// The end of a write in flight has not been lost, but is yet to come.
	for n := len(older.lost); n > 0 && older.lost[n-1] == older.cut-1 && space.entryOf(older.cut-1) >= s.pos; n-- {
		older.lost, older.cut = older.lost[:n-1], older.cut-1
	}
	newer.lost = slices.DeleteFunc(slices.Clone(s.lost), func(p int) bool {
		t, torn := tears[space.numberOf(p)]
		return torn && space.pieces[p].write <= t.landed
	})
	return older, newer
}
