package statex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// A pin fixes a block at one of an interval's pieces, or, with noPiece, at its flushed content.
type pin struct{ block, piece int }

// Class is the set of states of one interval that agree on some blocks,
// and that lose no more writes than the exploration allows.
type Class struct {
	space *Space
	in    *interval
	pins  []pin
	lose  int

	cut     int   // just past the newest pinned piece
	missing []int // pieces that the pins keep off the disk, ascending
	kept    []int // writes with a pinned piece, ascending
	dropped []int // writes with a missing piece, ascending
	split   bool  // some write is both kept and dropped
}

func (s *Space) class(v *interval, pins []pin, lose int) *Class {
	c := &Class{space: s, in: v, pins: pins, lose: lose, cut: v.firstPiece}
	for _, p := range pins {
		versions := v.versions[p.block]
		later, _ := slices.BinarySearch(versions, p.piece+1)
		c.missing = append(c.missing, versions[later:]...)
		if p.piece != noPiece {
			c.cut = max(c.cut, p.piece+1)
			c.kept = append(c.kept, s.pieces[p.piece].write)
		}
	}
	slices.Sort(c.missing)
	slices.Sort(c.kept)
	c.kept = slices.Compact(c.kept)
	for _, p := range c.missing {
		c.dropped = append(c.dropped, s.pieces[p].write)
	}
	c.dropped = slices.Compact(c.dropped)
	c.split = slices.ContainsFunc(c.dropped, c.keeps)
	return c
}

func (c *Class) keeps(w int) bool {
	_, ok := slices.BinarySearch(c.kept, w)
	return ok
}

// nextWrite returns the index in writes from which on a member need not have landed or lost anything:
// just past the newest kept write, and at least the first of the interval's own.
func (c *Class) nextWrite() int {
	if c.keepsOwn() {
		return c.kept[len(c.kept)-1] + 1
	}
	return c.in.firstWrite
}

// keepsOwn says whether the pins need one of the interval's own writes, as opposed to a carried one.
func (c *Class) keepsOwn() bool { return c.cut > c.in.firstPiece }

// inOrder says whether some member is a prefix of the log.
func (c *Class) inOrder() bool { return len(c.missing) == 0 || c.missing[0] >= c.cut }

// leastLost returns the number of writes that every member has lost.
func (c *Class) leastLost() int {
	if c.inOrder() {
		return 0
	}
	n, _ := slices.BinarySearch(c.dropped, c.nextWrite())
	return n
}

func (c *Class) empty() bool {
	return c.lose != AnyLoss && !c.inOrder() && (c.split || c.leastLost() > c.lose)
}

// rank orders classes by their likeliest member: in order, one write lost, two, then the rest.
func (c *Class) rank() int {
	lost := c.leastLost()
	if lost > 2 || lost > 0 && c.split {
		return 2 + lost
	}
	return lost
}

// First returns the earliest member, which is also one that loses the fewest writes.
// It passes over a write in flight if the state just after that write is a member too.
func (c *Class) First() State {
	if !c.keepsOwn() {
		return c.At(c.in.since)
	}
	newest := c.space.writes[c.kept[len(c.kept)-1]]
	if c.inOrder() && len(c.missing) > 0 && c.missing[0] < newest.end {
		return c.space.stateAt(c.in, c.missing[0], nil)
	}
	return c.At(newest.entry + 1).within(c.in)
}

// Until returns the last log position at which a member can occur.
func (c *Class) Until() int {
	switch {
	case len(c.missing) == 0:
		return max(c.in.until, c.First().pos) // which lies past a FUA write that the class keeps
	case c.lose == AnyLoss:
		return c.in.until
	case c.split:
		return c.First().pos
	case len(c.dropped) > c.lose:
		return c.space.writes[c.dropped[c.lose]].entry
	}
	return c.in.until
}

// At returns the member that loses the fewest writes when the power fails at
// pos, which lies after First().Position() and not after Until().
func (c *Class) At(pos int) State {
	writes := c.space.writes[c.in.firstWrite:c.in.endWrite]
	done := completed(writes, pos)
	state := State{space: c.space, pos: pos, cut: c.in.firstPiece}
	if done > 0 {
		state.cut = writes[done-1].end
	}
	for _, p := range c.missing {
		w := c.space.pieces[p].write
		switch {
		case p >= state.cut:
			return state
		case c.keeps(w):
			state.lost = append(state.lost, p)
		case len(state.lost) == 0 || state.lost[len(state.lost)-1] < p:
			state.lost = c.space.writes[w].appendPieces(state.lost)
		}
	}
	return state
}

// Sample returns a random state that agrees with the class on its fixed blocks, whatever it loses.
func (c *Class) Sample(random *rand.Rand) State {
	state := c.space.stateAt(c.in, c.in.endPiece, nil)
	state.pos, state.lost = max(state.pos, c.in.until), slices.Clone(c.missing)
	pinned := c.pinned()
	for _, b := range slices.Sorted(maps.Keys(c.in.versions)) {
		if versions := c.in.versions[b]; !pinned[b] {
			state.lost = append(state.lost, versions[random.IntN(len(versions)+1):]...)
		}
	}
	slices.Sort(state.lost)
	return state.within(c.in)
}

func (c *Class) pinned() map[int]bool {
	pinned := make(map[int]bool, len(c.pins))
	for _, p := range c.pins {
		pinned[p.block] = true
	}
	return pinned
}

// variants returns subsets of c that, together with the First and At states of c itself, show every
// version of each of the given blocks. Blocks that were changed by the same writes are varied
// together, so a large overwrite gives a few subsets and not one for each block.
func (c *Class) variants(blocks []int) []*Class {
	pinned := c.pinned()
	groupOf := map[string]int{}
	var groups [][]int
	for _, b := range blocks {
		if pinned[b] || len(c.in.versions[b]) == 0 {
			continue
		}
		var writes []int
		for _, p := range c.in.versions[b] {
			writes = append(writes, c.space.pieces[p].write)
		}
		key := fmt.Sprint(writes)
		if _, ok := groupOf[key]; !ok {
			groupOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], b)
	}
	last := c.First()
	if until := c.Until(); until > last.pos {
		last = c.At(until)
	}
	// At leaves a write out whole, though its other blocks can land.
	lacksNewest := func(b int) bool { return last.landed(b) != slices.Max(c.in.versions[b]) }
	var parts []*Class
	for _, group := range groups {
		versions := c.in.versions[group[0]]
		for version := range versions {
			parts = c.appendVariant(parts, group, version)
		}
		if slices.ContainsFunc(group, lacksNewest) {
			parts = c.appendVariant(parts, group, len(versions))
		}
	}
	return parts
}

// appendVariant adds the part of c in which each block holds its version-th version, 0 being the flushed one.
// Where the limit on lost writes rules that out, a torn write can still allow it for some of them.
func (c *Class) appendVariant(parts []*Class, blocks []int, version int) []*Class {
	pins := slices.Clone(c.pins)
	for _, b := range blocks {
		older := noPiece
		if version > 0 {
			older = c.in.versions[b][version-1]
		}
		pins = append(pins, pin{b, older})
	}
	if part := c.space.class(c.in, pins, c.lose); !part.empty() {
		return append(parts, part)
	}
	if half := len(blocks) / 2; half > 0 {
		return c.appendVariant(c.appendVariant(parts, blocks[:half], version), blocks[half:], version)
	}
	return parts
}
