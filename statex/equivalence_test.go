package statex

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// A decisionTree is a model recovery: what it has read so far picks the next block.
type decisionTree struct {
	seed      uint64
	depth     int
	hidesRead bool // it leaves its last read out of its report
}

type outcome struct {
	path   uint64
	copied [diskBlocks]bool
}

func (d decisionTree) recover(im image) (outcome, Reads) {
	var reads Reads
	o := outcome{path: d.seed}
	next := func(content [2]byte) uint64 {
		h := fnv.New64a()
		fmt.Fprint(h, o.path, content)
		o.path = h.Sum64()
		return o.path >> 20
	}
	choice := next([2]byte{})
	for range d.depth {
		b := choice % diskBlocks
		reads.Used = append(reads.Used, int64(b))
		choice = next(im[b])
		if choice%7 == 0 {
			break
		}
	}
	for b := range int64(diskBlocks) {
		o.copied[b] = choice>>b&1 == 1 && !slices.Contains(reads.Used, b)
		if o.copied[b] {
			reads.Data = append(reads.Data, b)
		}
	}
	if d.hidesRead {
		reads.Used = reads.Used[:len(reads.Used)-1]
	}
	return o, reads
}

func (d decisionTree) outcome(im image) outcome {
	o, _ := d.recover(im)
	return o
}

func decisionTrees() *rapid.Generator[decisionTree] {
	return rapid.Custom(func(t *rapid.T) decisionTree {
		return decisionTree{seed: rapid.Uint64().Draw(t, "seed"), depth: rapid.IntRange(0, 5).Draw(t, "depth")}
	})
}

type visit struct {
	class   *Class
	outcome outcome
	part    bool // of the class visited before, for its Data blocks
}

// A witness is an Explorer that notes every call.
type witness struct {
	tree      decisionTree
	mu        sync.Mutex
	recovered []State
	visits    []visit
	decided   *big.Int
}

func (w *witness) Recover(_ context.Context, s State) (outcome, Reads, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recovered = append(w.recovered, s)
	o, reads := w.tree.recover(imageOf(s))
	return o, reads, nil
}

func (w *witness) Visit(c *Class, o outcome, so Progress) bool {
	w.visits = append(w.visits, visit{c, o, so.Decided == w.decided})
	w.decided = so.Decided
	return true
}

func (v visit) interval() int {
	for i := range v.class.space.intervals {
		if &v.class.space.intervals[i] == v.class.in {
			return i
		}
	}
	panic("the class lies in no interval")
}

func (v visit) has(s modelState) bool {
	space := v.class.space
	return v.interval() == s.interval && !slices.ContainsFunc(v.class.pins, func(p pin) bool {
		entry := flushed
		if p.piece != noPiece {
			entry = space.writes[space.pieces[p.piece].write].entry
		}
		return s.holds[space.blocks[p.block].number] != entry
	})
}

// states returns First, and At for every later position.
func (v visit) states() []State {
	states := []State{v.class.First()}
	for pos := states[0].Position() + 1; pos <= v.class.Until(); pos++ {
		states = append(states, v.class.At(pos))
	}
	return states
}

const ample = 1 << 30

// A trial is one finished exploration, to be held against brute force.
type trial struct {
	*witness
	model    model
	limits   Limits
	progress Progress
}

func try(m model, tree decisionTree, limits Limits) trial {
	w := &witness{tree: tree}
	progress, err := Explore(context.Background(), m.space(), limits, w)
	if err != nil {
		panic(err)
	}
	return trial{w, m, limits, progress}
}

func (x trial) checkTotals() error {
	want := int64(len(x.model.counted(x.limits.Lose)))
	p := x.progress
	if p.States.Int64() != want || p.Decided.Int64() != want || !p.Exhaustive || p.Recoveries != len(x.recovered) {
		return fmt.Errorf("%+v, want all of %d states in %d recoveries", p, want, len(x.recovered))
	}
	seen := map[image]bool{}
	for _, s := range x.recovered {
		if seen[imageOf(s)] {
			return fmt.Errorf("%v was recovered twice", imageOf(s))
		}
		seen[imageOf(s)] = true
	}
	for _, s := range x.model.states(x.limits.Lose) {
		if x.limits.NoPrune && !seen[s.image] {
			return fmt.Errorf("%v was not recovered", s.image)
		}
	}
	return nil
}

func (x trial) checkOutcomes() error {
	for _, s := range x.model.states(x.limits.Lose) {
		var got []outcome
		for _, v := range x.visits {
			if !v.part && v.has(s) {
				got = append(got, v.outcome)
			}
		}
		if want := x.tree.outcome(s.image); len(got) != 1 || got[0] != want {
			return fmt.Errorf("%+v has the outcomes %v, want only %v", s, got, want)
		}
	}
	return nil
}

func (x trial) checkPositions() error {
	type pair struct {
		outcome outcome
		pos     int
	}
	got, possible := map[pair]bool{}, x.model.possible(x.limits.Lose)
	for _, v := range x.visits {
		for _, s := range v.states() {
			if !possible[sight(s)] || x.tree.outcome(imageOf(s)) != v.outcome {
				return fmt.Errorf("%v is impossible, or has another outcome than its class", sight(s))
			}
			got[pair{v.outcome, s.Position()}] = true
		}
	}
	for _, s := range x.model.states(x.limits.Lose) {
		o := x.tree.outcome(s.image)
		for pos := s.from; pos <= s.to; pos++ {
			// First passes over a write in flight where its completion gives the same outcome.
			if !got[pair{o, pos}] && (pos != s.newest || !got[pair{o, pos + 1}]) {
				return fmt.Errorf("the outcome of %+v is not seen at position %d", s, pos)
			}
		}
	}
	return nil
}

// checkData looks only at the two ends of each class, so that a caller need not do more.
func (x trial) checkData() error {
	type version struct {
		interval, block int
		outcome         outcome
		content         [2]byte
	}
	seen := map[version]bool{}
	for _, v := range x.visits {
		states := v.states()
		for _, s := range []State{states[0], states[len(states)-1]} {
			for b, content := range imageOf(s) {
				seen[version{v.interval(), b, v.outcome, content}] = true
			}
		}
	}
	for _, s := range x.model.states(x.limits.Lose) {
		o := x.tree.outcome(s.image)
		for b, content := range s.image {
			if o.copied[b] && !seen[version{s.interval, b, o, content}] {
				return fmt.Errorf("data block %d is never seen as in %+v", b, s)
			}
		}
	}
	return nil
}

func TestExploreMatchesBruteForce(t *testing.T) {
	for lose := AnyLoss; lose <= 3; lose++ {
		for _, limits := range []Limits{{Workers: 1}, {Workers: 3}, {Workers: 1, NoPrune: true},
			{Workers: 3, NoPrune: true}} {
			limits.Lose, limits.Budget = lose, ample
			t.Run(fmt.Sprintf("lose=%d,workers=%d,prune=%t", lose, limits.Workers, !limits.NoPrune),
				rapid.MakeCheck(func(t *rapid.T) {
					x := try(models().Draw(t, "model"), decisionTrees().Draw(t, "recovery"), limits)
					checks := []func() error{x.checkTotals, x.checkOutcomes, x.checkPositions, x.checkData}
					for _, check := range checks {
						if err := check(); err != nil {
							t.Fatal(err)
						}
					}
				}))
		}
	}
}

func TestBruteForceCatchesAnUnreportedRead(t *testing.T) {
	liar := decisionTree{depth: 1, hidesRead: true}
	x := try(separateWrites(diskBlocks), liar, Limits{Lose: 1, Budget: ample, Workers: 1})
	if x.checkOutcomes() == nil || x.checkPositions() == nil {
		t.Error("a recovery that hides a read passes")
	}
	x = try(separateWrites(diskBlocks), liar, Limits{Lose: 1, Budget: ample, Workers: 1, NoPrune: true})
	if err := x.checkOutcomes(); err != nil {
		t.Errorf("without pruning, reads should not matter: %v", err)
	}
}

func TestSampleAgreesWithItsClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Lose: rapid.IntRange(AnyLoss, 2).Draw(t, "lose"), Budget: ample, Workers: 1}
		x := try(models().Draw(t, "model"), decisionTrees().Draw(t, "recovery"), limits)
		random, possible := rand.New(rand.NewPCG(1, 1)), x.model.possible(AnyLoss)
		for _, v := range x.visits {
			s := v.class.Sample(random)
			if !possible[sight(s)] || x.tree.outcome(imageOf(s)) != v.outcome {
				t.Fatalf("the sample %v is impossible, or has another outcome than its class", sight(s))
			}
		}
	})
}

func TestSampleReachesEveryMember(t *testing.T) {
	x := try(separateWrites(3), decisionTree{}, Limits{Lose: AnyLoss, Workers: 1})
	random, seen := rand.New(rand.NewPCG(1, 1)), map[image]bool{}
	for range 100 {
		seen[imageOf(x.visits[0].class.Sample(random))] = true
	}
	if len(seen) != 8 {
		t.Errorf("sampled %d states of 8", len(seen))
	}
}
