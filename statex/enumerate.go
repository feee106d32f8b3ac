package statex

import (
	"iter"
	"slices"
)

// Enumerate yields the Count(lose) states with at most lose whole writes lost,
// where lose is not negative: first the in-order states, after each write and in
// the middle of it, then those with one write lost, then two, and so on.
// Two of them can hold the same bytes; Key tells.
func (s *Space) Enumerate(lose int) iter.Seq[State] {
	return func(yield func(State) bool) {
		longest := 0
		for i := range s.intervals {
			v := &s.intervals[i]
			longest = max(longest, v.unflushed())
			for cut := v.firstPiece; cut <= v.endPiece; cut++ {
				if (cut > v.firstPiece || v.opening) && !yield(s.stateAt(v, cut, nil)) {
					return
				}
			}
		}
		for k := 1; k <= min(lose, longest); k++ {
			for i := range s.intervals {
				if !s.statesLosing(&s.intervals[i], k, yield) {
					return
				}
			}
		}
	}
}

// statesLosing yields the states of v that lose exactly k writes. It returns false if yield does.
func (s *Space) statesLosing(v *interval, k int, yield func(State) bool) bool {
	cutAt := func(cut int) func(lost []int) bool {
		return func(lost []int) bool { return yield(s.stateAt(v, cut, lost)) }
	}
	if v.opening && !s.loseWrites(v, 0, len(v.carried), k, nil, cutAt(v.firstPiece)) {
		return false
	}
	for newest := max(k, len(v.carried)); newest < v.unflushed(); newest++ {
		cut := s.writes[v.nthUnflushed(newest)].end
		if !s.loseWrites(v, 0, newest, k, nil, cutAt(cut)) {
			return false
		}
	}
	return true
}

// loseWrites picks k of v's unflushed writes, from the from-th up to the end-th, in every way.
// It yields their pieces, added to those in lost.
func (s *Space) loseWrites(v *interval, from, end, k int, lost []int, yield func(lost []int) bool) bool {
	if k == 0 {
		return yield(lost)
	}
	for n := from; n+k <= end; n++ {
		more := s.writes[v.nthUnflushed(n)].appendPieces(slices.Clip(lost))
		if !s.loseWrites(v, n+1, end, k-1, more, yield) {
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
		state.pos = w.entry
		if cut == w.end {
			state.pos++
		}
	}
	return state.within(v)
}

// within keeps a state that has lost something inside v. If a FUA write closes v,
// such a state can hold that write's data, but the write has not completed yet.
func (s State) within(v *interval) State {
	if len(s.lost) > 0 {
		s.pos = min(s.pos, v.until)
	}
	return s
}
