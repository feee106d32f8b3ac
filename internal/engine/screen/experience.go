package screen

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"sync"

	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/workload"
)

// Experience counts how often each kind of recovery has been tried in each kind of place, and has shown something
// that the promises had not. A recovery is worth the chance that it shows something, by its most promising trait.
// It is tried if that pays for its cost at a price, which follows the spending so as to hold that at the allowance.
//
// The zero value has no experience. It is safe for concurrent use.
type Experience struct {
	mu     sync.Mutex
	counts map[trait]count
	markup float64 // the logarithm of the price over firstPrice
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
	// allowance is what a workload may spend in vain, on average. The unit of cost is a brief recovery.
	allowance = 1.25
	// firstPrice buys any recovery that has a trait which has not been tried.
	firstPrice = 0.3
	// shownWeight is how many tries in vain one that shows something makes up for.
	shownWeight = 16
)

// cost is what a recovery adds to a screening. That of a promise takes the place of a brief one.
func (h Hint) cost() float64 {
	switch {
	case !h.Full:
		return 1
	case h.Cut == Promised:
		return 2
	}
	return 3
}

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

// best returns the index of the choice that is worth most for its cost, and says whether that is enough.
func (e *Experience) best(choices []choice) (best int, worthwhile bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var most float64
	for i, c := range choices {
		for _, t := range c.traits {
			n := e.counts[t]
			if worth := float64(1+shownWeight*n.shown) / float64(1+n.tried) / c.cost(); worth > most {
				best, most = i, worth
			}
		}
	}
	return best, most >= firstPrice*math.Exp(e.markup)
}

// reprice takes in what a workload has spent. The price stays low enough for what has never been tried to be tried
// briefly, and high enough to recover soon after a run of workloads that had nothing to try.
func (e *Experience) reprice(spent float64) {
	const step, lowest, highest = 0.05, -12, 1
	e.mu.Lock()
	defer e.mu.Unlock()
	e.markup = min(max(e.markup+step*(spent-allowance), lowest), highest)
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
