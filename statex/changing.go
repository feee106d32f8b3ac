package statex

import "slices"

// Changing says whether the log changes a block of BlockSize around the failure or after it: in the state's interval,
// in the last one before that which has writes, or in any later one. A recovery that reads no such block in vain
// stands for the most states. Reading any other block splits no class of those intervals.
func (s State) Changing(number int64) bool {
	intervals := s.space.intervals
	own, _ := slices.BinarySearchFunc(intervals, s.pos, func(v interval, pos int) int { return v.until - pos })
	from := 0
	for _, v := range slices.Backward(intervals[:own]) {
		if v.endPiece > v.firstPiece {
			from = v.firstPiece
			break
		}
	}
	for unit, end := s.space.unitsOf(number); unit < end; unit++ {
		i, ok := s.space.blockAt[unit]
		if ok && slices.Max(s.space.blocks[i].pieces) >= from {
			return true
		}
	}
	return false
}
