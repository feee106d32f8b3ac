package statex

import (
	"cmp"
	"slices"
)

// InOrder returns the state in which every write before a log position has landed, and no other.
func (s *Space) InOrder(pos int) State {
	state := State{space: s, pos: pos}
	if done, _ := slices.BinarySearchFunc(s.writes, pos, func(w write, pos int) int { return w.entry - pos }); done > 0 {
		state.cut = s.writes[done-1].end
	}
	return state
}

// Compare orders two states of one space by when the power failed.
func (s State) Compare(other State) int {
	return cmp.Or(cmp.Compare(s.pos, other.pos), cmp.Compare(s.cut, other.cut))
}

// Split reorders log, which is that of the state's space. Replaying before on the base gives
// the state, and going on with after gives what the whole log does. A write of which only some blocks
// have landed is cut in parts. One that is lost stays in before where a later write covers it.
func (s State) Split(log []Entry) (before, after []Entry) {
	end := s.pos
	if s.cut > 0 {
		end = max(end, s.space.entryOf(s.cut-1)+1)
	}
	for i, e := range log[:end] {
		if e.Kind != Write && e.Kind != Discard {
			before = append(before, e)
			continue
		}
		for from, last := e.Offset, e.Offset+e.Length; from < last; {
			to, held := from, s.holds(i, from/BlockSize)
			for to < last && s.holds(i, to/BlockSize) == held {
				to = min(last, to-to%BlockSize+BlockSize)
			}
			if held {
				before = append(before, e.part(from, to))
			} else {
				after = append(after, e.part(from, to))
			}
			from = to
		}
	}
	return before, append(after, log[end:]...)
}

func (s *Space) entryOf(piece int) int { return s.writes[s.pieces[piece].write].entry }

// holds says whether an entry precedes the first version of a block that is newer than the state's.
// That also keeps out a write which has no piece because it repeats a lost one.
func (s State) holds(entry int, number int64) bool {
	i, ok := s.space.blockAt[number]
	if !ok {
		return true
	}
	pieces := s.space.blocks[i].pieces
	newer, _ := slices.BinarySearch(pieces, s.landed(i)+1)
	return newer == len(pieces) || entry < s.space.entryOf(pieces[newer])
}

// part returns what e does between two offsets of the disk.
func (e Entry) part(from, to int64) Entry {
	if e.Kind == Write {
		e.Data = e.Data[from-e.Offset : to-e.Offset]
	}
	e.Offset, e.Length = from, to-from
	return e
}
