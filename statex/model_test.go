package statex

import (
	"bytes"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"pgregory.net/rapid"
)

// The model is the crash model by brute force, on a disk so small that every
// state can be listed. It shares no code with the package.
const (
	diskBlocks = 5
	half       = BlockSize / 2
	flushed    = -1
)

// An image has one byte for each half of each block, which is filled with it.
type image [diskBlocks][2]byte

func (im image) bytes() (data []byte) {
	for _, b := range im {
		data = append(data, fill(b[:]...)...)
	}
	return data
}

func fill(halves ...byte) (data []byte) {
	for _, h := range halves {
		data = append(data, bytes.Repeat([]byte{h}, half)...)
	}
	return data
}

func imageOf(r io.ReaderAt) (im image) {
	for i := range 2 * diskBlocks {
		if _, err := r.ReadAt(im[i/2][i%2:][:1], int64(i*half)); err != nil {
			panic(err)
		}
	}
	return im
}

type model struct {
	base image
	log  []Entry
}

func (m model) GoString() string {
	text := fmt.Sprintln("base", m.base)
	for i, e := range m.log {
		var halves []byte
		for h := range slices.Chunk(e.Data, half) {
			halves = append(halves, h[0])
		}
		text += fmt.Sprintf("%d: kind %d, %d halves from half %d: %v, FUA %t\n",
			i, e.Kind, e.Length/half, e.Offset/half, halves, e.FUA)
	}
	return text
}

// models draws from few byte values, so that contents recur and some writes change nothing.
func models() *rapid.Generator[model] {
	value := rapid.ByteRange(0, 2)
	entry := rapid.Custom(func(t *rapid.T) Entry {
		kinds := []EntryKind{Write, Write, Write, Write, Write, Write, Flush, Discard, Mark}
		kind := rapid.SampledFrom(kinds).Draw(t, "kind")
		if kind == Flush || kind == Mark {
			return Entry{Kind: kind}
		}
		first := rapid.IntRange(0, 2*diskBlocks-1).Draw(t, "first")
		halves := rapid.SliceOfN(value, 1, min(6, 2*diskBlocks-first)).Draw(t, "halves")
		e := Entry{Kind: kind, Offset: int64(first * half), Length: int64(len(halves) * half)}
		if kind == Write {
			e.Data, e.FUA = fill(halves...), rapid.IntRange(0, 9).Draw(t, "fua") == 5
		}
		return e
	})
	return rapid.Custom(func(t *rapid.T) (m model) {
		for i := range 2 * diskBlocks {
			m.base[i/2][i%2] = value.Draw(t, "base")
		}
		m.log = rapid.SliceOfN(entry, 3, 8).Draw(t, "log")
		return m
	})
}

func (m model) space() *Space {
	s, err := NewSpace(m.log, Model{}, bytes.NewReader(m.base.bytes()))
	if err != nil {
		panic(err)
	}
	return s
}

type change struct {
	entry, block int
	content      [2]byte
}

type modelInterval struct {
	start        image
	since, until int
	writes       [][]change
}

func (m model) intervals() (all []modelInterval) {
	now, open := m.base, modelInterval{start: m.base}
	closeAt := func(until, next int) {
		open.until = until
		all, open = append(all, open), modelInterval{start: now, since: next}
	}
	for i, e := range m.log {
		before := now
		for off := int64(0); off < e.Length; off += half {
			h := (e.Offset + off) / half
			now[h/2][h%2] = 0
			if e.Kind == Write {
				now[h/2][h%2] = e.Data[off]
			}
		}
		var changes []change
		for b := range now {
			if now[b] != before[b] {
				changes = append(changes, change{i, b, now[b]})
			}
		}
		if changes != nil {
			open.writes = append(open.writes, changes)
		}
		if e.Kind == Flush {
			closeAt(i, i)
		} else if e.FUA {
			closeAt(i, i+1)
		}
	}
	closeAt(len(m.log), 0)
	return all
}

type modelState struct {
	interval int
	image    image
	holds    [diskBlocks]int // the entry whose version each block has, or flushed
	newest   int             // the greatest of those
	from, to int             // the positions at which it can occur
	repeated bool            // it is the last state of the interval before
}

func (v modelInterval) state(landed []change) modelState {
	s := modelState{image: v.start, newest: flushed, from: v.since, to: v.until}
	for b := range s.holds {
		s.holds[b] = flushed
	}
	for _, c := range landed {
		s.image[c.block], s.holds[c.block], s.newest = c.content, c.entry, max(s.newest, c.entry)
		s.from = s.newest + 1
	}
	return s
}

func (v modelInterval) torn() (states []modelState) {
	for w, changes := range v.writes {
		for n := 1; n < len(changes); n++ {
			s := v.state(append(slices.Concat(v.writes[:w]...), changes[:n]...))
			s.from, s.to = s.newest, s.newest
			states = append(states, s)
		}
	}
	return states
}

// subsets lists the sets of whole writes that lack at most lose writes before their newest.
func (v modelInterval) subsets(lose int) (states []modelState) {
	for set := range uint(1) << len(v.writes) {
		lost := bits.Len(set) - bits.OnesCount(set)
		if lost > lose {
			continue
		}
		var landed []change
		var absent []int
		for w, changes := range v.writes {
			if set>>w&1 == 1 {
				landed = append(landed, changes...)
			} else {
				absent = append(absent, changes[0].entry)
			}
		}
		s := v.state(landed)
		if len(absent) > lose {
			s.to = absent[lose]
		}
		if lost > 0 {
			s.from = min(s.from, v.until)
		}
		states = append(states, s)
	}
	return states
}

// versions lists every choice of one version for each block.
func (v modelInterval) versions() (states []modelState) {
	choices, all := [][]change{nil}, slices.Concat(v.writes...)
	for b := range diskBlocks {
		without := choices
		for _, c := range all {
			for _, others := range without {
				if c.block == b {
					choices = append(choices, append(slices.Clone(others), c))
				}
			}
		}
	}
	torn, whole := v.torn(), v.state(all)
	for _, landed := range choices {
		s := v.state(landed)
		if slices.ContainsFunc(torn, func(t modelState) bool { return t.holds == s.holds }) {
			s.from = s.newest
		} else if s.holds != whole.holds {
			s.from = min(s.from, v.until)
		}
		states = append(states, s)
	}
	return states
}

func (m model) states(lose int) (all []modelState) {
	for i, v := range m.intervals() {
		var states []modelState
		if lose == AnyLoss {
			states = v.versions()
		} else {
			states = append(v.torn(), v.subsets(lose)...)
		}
		for _, s := range states {
			s.interval, s.repeated, s.to = i, i > 0 && s.newest == flushed, max(s.from, s.to)
			all = append(all, s)
		}
	}
	return all
}

func (m model) counted(lose int) []modelState {
	return slices.DeleteFunc(m.states(lose), func(s modelState) bool { return s.repeated })
}

// A sighting is a disk's contents at a log position.
type sighting struct {
	image image
	pos   int
}

func sight(s State) sighting { return sighting{imageOf(s), s.Position()} }

func (m model) possible(lose int) map[sighting]bool {
	possible := map[sighting]bool{}
	for _, s := range m.states(lose) {
		for pos := s.from; pos <= s.to; pos++ {
			possible[sighting{s.image, pos}] = true
		}
	}
	return possible
}
