package statex

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// A state with no torn block must be one that a disk with whole blocks can leave too.
func TestUntornStatesAreThoseOfWholeBlocks(t *testing.T) {
	tornSeen := 0
	rapid.Check(t, func(t *rapid.T) {
		m := machines().Draw(t, "machine")
		m.device = Model{Unit: half}
		whole := m
		whole.device.Unit = BlockSize
		space, possible := m.space(), map[image]bool{}
		for s := range whole.possible(AnyLoss) {
			possible[s.image] = true
		}
		states := slices.Collect(space.Enumerate(1))
		random := rand.New(rand.NewPCG(1, 1))
		for i := range space.intervals {
			states = append(states, space.class(&space.intervals[i], nil, AnyLoss).Sample(random))
		}
		for _, s := range states {
			torn := s.TornBlocks()
			tornSeen += len(torn)
			older, newer := s.Untorn()
			for _, untorn := range []State{older, newer} {
				if len(untorn.TornBlocks()) > 0 || !possible[imageOf(untorn)] {
					t.Fatalf("%v is made whole as %v, which is torn", imageOf(s), imageOf(untorn))
				}
				for b := range int64(diskBlocks) {
					if !slices.Contains(torn, b) && !s.Agrees(untorn, b) {
						t.Fatalf("%v is made whole as %v, though only %v are torn", imageOf(s), imageOf(untorn), torn)
					}
				}
			}
		}
	})
	if tornSeen == 0 {
		t.Error("no block was torn")
	}
}

func TestAWriteInFlightIsMadeWholeBothWays(t *testing.T) {
	m := machine{device: Model{Unit: half}, starts: []int{0, 10},
		log: []Entry{{Length: 2 * BlockSize, Data: fill(1, 1, 1, 1)}}}
	torn := slices.Collect(m.space().Enumerate(0))[3]
	older, newer := torn.Untorn()
	if !slices.Equal(torn.TornBlocks(), []int64{1}) || len(older.Lost()) > 0 ||
		imageOf(older) != (image{{1, 1}}) || imageOf(newer) != (image{{1, 1}, {1, 1}}) {
		t.Errorf("%v, torn in %v, gives %v and %v", imageOf(torn), torn.TornBlocks(), imageOf(older), imageOf(newer))
	}
}
