package statex

// Disks returns how many disks the state has.
func (s State) Disks() int { return len(s.space.base.disks) }

// BlocksOf returns the blocks that an entry writes to or discards, from first up to end, as Reads numbers them.
func (s *Space) BlocksOf(e Entry) (first, end int64) {
	start := s.FirstBlock(e.Disk)
	return start + e.Offset/BlockSize, start + (e.Offset+e.Length+BlockSize-1)/BlockSize
}

// LosingCaches returns, for each disk that has unflushed writes at a position, the state that lacks just those.
// log is that of the space.
func (s *Space) LosingCaches(log []Entry, pos int) (states []State) {
	for disk := range s.base.disks {
		if state := s.Losing(pos, func(entry int) bool { return log[entry].Disk == disk }); len(state.lost) > 0 {
			states = append(states, state)
		}
	}
	return states
}
