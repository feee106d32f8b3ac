package statex

// Unflushed returns the log entries of the completed writes that a power failure at a position can still lose.
func (s *Space) Unflushed(pos int) (entries []int) {
	for _, w := range s.unflushedAt(pos) {
		entries = append(entries, w.entry)
	}
	return entries
}

// Losing returns the state at a position that lacks those of Unflushed for which lose is true.
func (s *Space) Losing(pos int, lose func(entry int) bool) State {
	state := s.InOrder(pos)
	for _, w := range s.unflushedAt(pos) {
		if lose(w.entry) {
			state.lost = w.appendPieces(state.lost)
		}
	}
	return state
}

func (s *Space) unflushedAt(pos int) (writes []write) {
	for i := range s.intervals {
		v := &s.intervals[i]
		if pos < v.since || pos > v.until {
			continue
		}
		for n := range v.unflushed() {
			if w := s.writes[v.nthUnflushed(n)]; w.entry < pos {
				writes = append(writes, w)
			}
		}
		break
	}
	return writes
}
