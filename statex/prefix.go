package statex

import (
	"cmp"
	"slices"
)

// InOrder returns the state in which every write before a log position has landed, and no other.
func (s *Space) InOrder(pos int) State {
	state := State{space: s, pos: pos}
	if done := completed(s.writes, pos); done > 0 {
		state.cut = s.writes[done-1].end
	}
	return state
}

// completed returns how many of writes have completed at a log position.
func completed(writes []write, pos int) int {
	n, _ := slices.BinarySearchFunc(writes, pos, func(w write, pos int) int { return w.entry - pos })
	return n
}

// Compare orders two states of one space by when the power failed.
func (s State) Compare(other State) int {
	return cmp.Or(cmp.Compare(s.pos, other.pos), cmp.Compare(s.cut, other.cut))
}

// Split reorders log, which is that of the state's space. Replaying before on the base gives
// the state, and going on with after gives what the whole log does. A write of which only some blocks
// have landed is cut in parts. One that is lost stays in before where a later write covers it.
func (s State) Split(log []Entry) (before, after []Entry) {
	end, unit := s.pos, s.space.unit()
	if s.cut > 0 {
		end = max(end, s.space.entryOf(s.cut-1)+1)
	}
	for i, e := range log[:end] {
		if e.Kind != Write && e.Kind != Discard {
			before = append(before, e)
			continue
		}
		holds := func(off int64) bool { return s.holds(i, s.space.blockNumber(e.Disk, off)) }
		for from, last := e.Offset, e.Offset+e.Length; from < last; {
			to, held := from, holds(from)
			for to < last && holds(to) == held {
				to = min(last, to-to%unit+unit)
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

// holds says whether replaying an entry on a block leads towards the state: the entry comes before the
// block's first version that the state lacks. Asking for the entry's own piece would not do,
// because a write that repeats the bytes of a lost one has no piece.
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
