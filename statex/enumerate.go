package statex

import "iter"

// Enumerate yields the Count(lose) states with at most lose whole writes lost,
// where lose is not negative: first the in-order states, after each write and in
// the middle of it, then those with one write lost, then two, and so on.
// Two of them can hold the same bytes; Key tells.
func (s *Space) Enumerate(lose int) iter.Seq[State] {
	return func(yield func(State) bool) {
		longest := 0
		for i := range s.intervals {
			v := &s.intervals[i]
			longest = max(longest, v.endWrite-v.firstWrite)
			for cut := v.firstPiece; cut <= v.endPiece; cut++ {
				if (cut > v.firstPiece || v.opening) && !yield(s.stateAt(v, cut, nil)) {
					return
				}
			}
		}
		for k := 1; k <= min(lose, longest); k++ {
			for i := range s.intervals {
				v := &s.intervals[i]
				for newest := v.firstWrite + k; newest < v.endWrite; newest++ {
					if !s.loseWrites(v, newest, v.firstWrite, k, nil, yield) {
						return
					}
				}
			}
		}
	}
}

// loseWrites yields each way to lose, beside the pieces in lost, k of writes[from:newest].
func (s *Space) loseWrites(v *interval, newest, from, k int, lost []int, yield func(State) bool) bool {
	if k == 0 {
		return yield(s.stateAt(v, s.writes[newest].end, lost))
	}
	for w := from; w+k <= newest; w++ {
		if !s.loseWrites(v, newest, w+1, k-1, s.writes[w].appendPieces(lost[:len(lost):len(lost)]), yield) {
			return false
		}
	}
	return true
}

func (w write) appendPieces(pieces []int) []int {
	for p := w.first; p < w.end; p++ {
		pieces = append(pieces, p)
	}
	return pieces
}

// stateAt returns the state whose newest piece is the one before cut, at the earliest time that it can occur.
func (s *Space) stateAt(v *interval, cut int, lost []int) State {
	state := State{space: s, pos: v.since, cut: cut, lost: lost}
	if cut > v.firstPiece {
		w := s.writes[s.pieces[cut-1].write]
		if state.pos = w.entry; cut == w.end {
			state.pos++
		}
	}
	return state.within(v)
}

// within moves a state that has lost something to before the end of a FUA write that closes v.
func (s State) within(v *interval) State {
	if len(s.lost) > 0 {
		s.pos = min(s.pos, v.until)
	}
	return s
}
