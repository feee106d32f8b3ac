package screen

import (
	"context"
	"slices"

	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/statex"
)

// Cut is a kind of crash state.
type Cut string

// The kinds.
const (
	Promised  Cut = "promised"  // an operation has just returned with a promise
	Flushing  Cut = "flushing"  // all writes before a flush have landed
	Inside    Cut = "inside"    // some of them have, in order, the last perhaps torn
	Lossy     Cut = "lossy"     // an earlier one is missing
	Unmounted Cut = "unmounted" // no crash: the workload has ended with a clean unmount
)

// mostOthers bounds the recoveries of one workload beyond those of its promises.
const mostOthers = 6

// A choice is the states of one kind that lie within one operation or ending. One recovery tries one of them.
type choice struct {
	Hint
	traits []trait
	states []statex.State
}

// tryWorthwhile tries those of some choices that are worth their cost, the most promising first.
func (x *screening) tryWorthwhile(ctx context.Context, experience *Experience, choices []choice) error {
	for x.others < mostOthers && !x.over() {
		best, worthwhile := experience.best(choices)
		if !worthwhile {
			break
		}
		c, before := &choices[best], len(x.known)
		shows, err := x.tryChoice(ctx, c)
		if err != nil {
			return err
		}
		if len(x.known) > before {
			if c.Cut == Promised { // what the walk shows would have been seen anyway
				shows = slices.ContainsFunc(x.known[before].Findings, needsFull)
			}
			x.others++
			experience.add(c.traits, shows)
			if !shows {
				x.spent += c.cost()
			}
		}
		if len(c.states) == 0 {
			choices = slices.Delete(choices, best, best+1)
		}
	}
	return nil
}

// tryChoice takes states out of a choice at random, until one is unlike all that have been recovered, and tries that.
func (x *screening) tryChoice(ctx context.Context, c *choice) (shows bool, err error) {
	if c.Cut == Unmounted {
		c.states = nil
		return x.tryUnmounted(ctx, c.Full)
	}
	for len(c.states) > 0 {
		i := x.random.IntN(len(c.states))
		state := c.states[i]
		c.states = slices.Delete(c.states, i, i+1)
		if _, known := x.recall(state, c.Full); !known {
			return x.try(ctx, state, c.Full)
		}
	}
	return false, nil
}

// checks lists the promises, as choices for a recovery with all steps.
func (x *screening) checks() (choices []choice) {
	hint := Hint{Cut: Promised, Full: true}
	for _, pos := range slices.Backward(x.promises()) {
		traits := traitsOf(x.Target, x.Ops, hint, during(x.Recording, pos))
		choices = append(choices, choice{hint, traits, []statex.State{x.Space.InOrder(pos)}})
	}
	return choices
}

// otherCuts lists all else that the screen may try.
func (x *screening) otherCuts() []choice {
	// A write of many blocks has a state for each, and most of those differ only in file data.
	const mostStates = 24
	type place struct {
		Hint
		during int
	}
	var choices []choice
	indexes, offered := map[place]int{}, map[place]int{}
	offer := func(hint Hint, state statex.State) {
		at := place{hint, during(x.Recording, state.Position())}
		if offered[at]++; offered[at] == 1 {
			indexes[at] = len(choices)
			choices = append(choices, choice{Hint: hint, traits: traitsOf(x.Target, x.Ops, hint, at.during)})
		}
		if c := &choices[indexes[at]]; len(c.states) < mostStates {
			c.states = append(c.states, state)
		} else if i := x.random.IntN(offered[at]); i < mostStates {
			c.states[i] = state
		}
	}
	offer(Hint{Cut: Unmounted}, x.Space.InOrder(len(x.Recording.Log)))
	if !x.Target.Profile.OnlySynced {
		x.offerCrashes(offer)
	}
	return choices
}

func (x *screening) offerCrashes(offer func(Hint, statex.State)) {
	for state := range x.Space.Enumerate(0) {
		pos := state.Position()
		if _, torn := state.Torn(); torn || writesBeforeFlush(x.Recording, pos) {
			offer(Hint{Cut: Inside}, state)
			continue
		}
		offer(Hint{Cut: Flushing}, state)
		offer(Hint{Cut: Flushing, Full: true}, state)
		if unflushed := x.Space.Unflushed(pos); len(unflushed) > 1 && x.mayLose() {
			for _, lost := range unflushed[:len(unflushed)-1] {
				offer(Hint{Cut: Lossy}, x.Space.Losing(pos, func(entry int) bool { return entry == lost }))
			}
		}
	}
}

// writesBeforeFlush says whether a write follows a position before the next flush does.
func writesBeforeFlush(r *record.Recording, pos int) bool {
	return slices.ContainsFunc(r.Log[pos:r.NextFlush(pos)], func(e statex.Entry) bool { return e.Kind == statex.Write })
}

// during returns the index of the last operation that has started at a position.
// It is the number of operations if the position lies in an ending.
func during(r *record.Recording, pos int) int {
	if r.EndingAt(pos) != "" {
		return len(r.Spans)
	}
	return max(r.MomentAt(pos).Started-1, 0)
}
