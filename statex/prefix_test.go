package statex

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func replayed(base image, log []Entry) image {
	disk := base.bytes()
	for _, e := range log {
		clear(disk[e.Offset:][:e.Length])
		copy(disk[e.Offset:], e.Data)
	}
	return imageOf(bytes.NewReader(disk))
}

func TestSplitMakesEveryStateAPrefix(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := models().Draw(t, "model")
		space, random := m.space(), rand.New(rand.NewPCG(1, 2))
		states := slices.Collect(space.Enumerate(2))
		for i := range space.intervals {
			for range 10 { // these lose parts of writes
				states = append(states, space.class(&space.intervals[i], nil, AnyLoss).Sample(random))
			}
		}
		for _, s := range states {
			before, after := s.Split(m.log)
			if got := replayed(m.base, before); got != imageOf(s) {
				t.Fatalf("at %d, lacking %v: the prefix gives %v, want %v", s.Position(), s.Lost(), got, imageOf(s))
			}
			if replayed(m.base, slices.Concat(before, after)) != replayed(m.base, m.log) {
				t.Fatalf("at %d, lacking %v: the whole log gives another disk", s.Position(), s.Lost())
			}
		}
	})
}

func TestInOrderIsTheLogUpToThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := models().Draw(t, "model")
		pos := rapid.IntRange(0, len(m.log)).Draw(t, "pos")
		if got, want := imageOf(m.space().InOrder(pos)), replayed(m.base, m.log[:pos]); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
