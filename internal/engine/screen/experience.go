package screen

import (
	"fmt"
	"hash/fnv"
	"slices"
	"sync"

	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/workload"
)

// Experience counts how often each kind of recovery has been tried in each kind of place, and has shown something
// that the promises had not. Its zero value has none, and tries everything. It is safe for concurrent use.
type Experience struct {
	mu     sync.Mutex
	counts map[trait]count
}

type count struct{ tried, shown int }

// A trait is a kind of recovery with one fact about its place.
type trait struct {
	Hint
	relation relation
	what     string
}

type relation uint8

const (
	withOptions relation = iota // of mkfs and mount
	within                      // a kind of operation
	following                   // one that no sync has made durable yet
)

const (
	// freeTries is how often a trait is tried for sure. After n tries in vain, its chance is about freeTries in n.
	freeTries = 6
	// leastChance keeps every kind of recovery in use.
	leastChance = 0.05
	// shownWeight is how many tries in vain one that shows something makes up for.
	shownWeight = 8
)

// traitsOf returns those of a recovery whose cut lies in the operation with an index, or after the last.
func traitsOf(t *target.Target, ops []workload.Op, hint Hint, index int) []trait {
	traits := []trait{{hint, withOptions, fmt.Sprint(t.Profile.Mkfs.Args, t.Profile.MountOptions)}, {hint, within, ""}}
	if index < len(ops) {
		traits[1].what = kindOf(ops[index])
	}
	for _, op := range slices.Backward(ops[:index]) {
		if op.Effect().Persists == workload.PersistsAll && hint.Cut != Unmounted {
			break
		}
		if earlier := (trait{hint, following, kindOf(op)}); op.Modifies() && !slices.Contains(traits, earlier) {
			traits = append(traits, earlier)
		}
	}
	return traits
}

// kindOf names an operation without its arguments.
func kindOf(op workload.Op) string {
	if op.Call == nil {
		return fmt.Sprint(op.Verb, op.Falloc)
	}
	return fmt.Sprint(op.Call.Request, op.Call.Program[:min(len(op.Call.Program), 2)])
}

// best returns the index of the choice with the most promising trait, and the chance that it deserves.
func (e *Experience) best(choices []choice) (best int, chance float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, c := range choices {
		for _, t := range c.traits {
			n := e.counts[t]
			if worth := freeTries * float64(1+shownWeight*n.shown) / float64(1+n.tried); worth > chance {
				best, chance = i, worth
			}
		}
	}
	return best, max(chance, leastChance)
}

func (e *Experience) add(traits []trait, shows bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.counts == nil {
		e.counts = map[trait]count{}
	}
	for _, t := range traits {
		n := e.counts[t]
		if n.tried++; shows {
			n.shown++
		}
		e.counts[t] = n
	}
}

// Missed takes in what the deep check has found in a workload in which the screen suspected nothing.
func (e *Experience) Missed(t *target.Target, w *workload.Workload, findings []explore.Finding) {
	for _, f := range findings {
		index := len(w.Ops)
		if f.State != nil {
			index = during(f.Recording, f.State.Position())
		}
		e.add(traitsOf(t, w.Ops, HintOf(f, w.Ops), index), true)
	}
}

// digest seeds the choices for one workload.
func (s Subject) digest() uint64 {
	sum := fnv.New64()
	for _, op := range s.Ops {
		fmt.Fprintln(sum, op)
	}
	return sum.Sum64()
}
