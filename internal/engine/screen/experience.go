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
// It is tried if that reaches its account's price, which follows the spending so as to hold that at the allowance.
//
// The zero value has no experience. It is safe for concurrent use.
type Experience struct {
	mu     sync.Mutex
	counts map[trait]count
	markup [2]float64 // for each account, the logarithm of its price over firstPrice
}

// A count has the tries in whole choices, so a place with many states gets as many recoveries.
type count struct{ tried, shown float64 }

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
	// untried is the worth of a trait that has had no try. Only one that has shown something has more.
	untried = 1
	// firstPrice buys a recovery that has an untried trait.
	firstPrice = 0.6
	// shownWeight is how many tries in vain one that shows something makes up for.
	shownWeight = 16
)

// An account pays for one class of recoveries.
type account int

const (
	checks account = iota // with all steps, each as dear as three or four brief ones
	cuts                  // brief ones
)

// most bounds the recoveries that one workload buys.
func (a account) most() int {
	if a == checks {
		return 2
	}
	return 8
}

// allowance is how many a workload with some choices may buy, on average.
// Where recovery depends on more writes, there are more choices.
func (a account) allowance(choices int) float64 {
	if a == checks {
		return 0.3
	}
	return min(float64(choices)/2.5, 5)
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

// best returns the index of the choice that is worth most, and what one costs. With no choice, the worth is 0.
func (e *Experience) best(from account, choices []choice) (best int, most, price float64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, c := range choices {
		for _, t := range c.traits {
			n := e.counts[t]
			if worth := (1 + shownWeight*n.shown) / (1 + n.tried); worth > most {
				best, most = i, worth
			}
		}
	}
	return best, most, firstPrice * math.Exp(e.markup[from])
}

// settle takes in what a workload has spent. The price is bounded, so that it soon recovers
// after a run of workloads that had nothing to try.
func (e *Experience) settle(from account, choices, bought int) {
	const step, lowest, highest = 0.05, -12, 1.2
	e.mu.Lock()
	defer e.mu.Unlock()
	e.markup[from] = min(max(e.markup[from]+step*(float64(bought)-from.allowance(choices)), lowest), highest)
}

// add counts a recovery that has decided a part of a choice's states.
func (e *Experience) add(traits []trait, part float64, shows bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.counts == nil {
		e.counts = map[trait]count{}
	}
	for _, t := range traits {
		n := e.counts[t]
		if n.tried += part; shows {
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
		e.add(traitsOf(t, w.Ops, HintOf(f, w.Ops), index), 1, true)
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
