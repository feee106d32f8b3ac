package screen

import (
	"cmp"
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

// mostTries bounds the recoveries of one workload from one account, the free ones included.
const mostTries = 12

// A choice is the states of one kind that lie within one operation or ending. One recovery tries one of them.
type choice struct {
	Hint
	traits  []trait
	states  []statex.State
	offered int // states, of which those are a sample
	first   int // how many of those there were before any was tried
}

// tryWorthwhile tries those of some choices that are worth the price of an account, the most promising first.
func (x *screening) tryWorthwhile(ctx context.Context, experience *Experience, from account, choices []choice) error {
	choices = x.unknown(choices)
	offered, bought := len(choices), 0
	defer func() { experience.settle(from, offered, bought) }()
	for range mostTries {
		best, worth, price := experience.best(from, choices)
		// What has often shown something is free, until this workload is a suspect.
		free := worth > untried && !x.suspected
		if x.over() || !free && (worth < price || bought == from.most()) {
			break
		}
		c := &choices[best]
		before := len(c.states)
		shows, err := x.tryChoice(ctx, c)
		if err != nil {
			return err
		}
		x.dropKnown(c)
		experience.add(c.traits, float64(before-len(c.states))/float64(c.first), shows)
		if !free {
			bought++
		}
		choices = x.unknown(choices)
	}
	return nil
}

// unknown returns the choices that have a state for which no recovery so far stands, with only such states.
func (x *screening) unknown(choices []choice) []choice {
	for i := range choices {
		c := &choices[i]
		x.dropKnown(c)
		c.first = cmp.Or(c.first, len(c.states))
	}
	return slices.DeleteFunc(choices, func(c choice) bool { return len(c.states) == 0 })
}

func (x *screening) dropKnown(c *choice) {
	c.states = slices.DeleteFunc(c.states, func(state statex.State) bool {
		_, known := x.recall(state, c.Full)
		return known && c.Cut != Unmounted
	})
}

// tryChoice takes one state out of a choice at random, and says whether it shows what no other recovery would have.
func (x *screening) tryChoice(ctx context.Context, c *choice) (shows bool, err error) {
	i := x.random.IntN(len(c.states))
	state := c.states[i]
	c.states = slices.Delete(c.states, i, i+1)
	if c.Cut == Unmounted {
		return x.tryUnmounted(ctx, false)
	}
	shows, err = x.try(ctx, state, c.Full)
	if err == nil && c.Full {
		shows = slices.ContainsFunc(x.known[len(x.known)-1].Findings, needsFull)
	}
	return shows, err
}

// fullChoices lists the cuts for a recovery with all steps: the promises, the last first, and the flushes.
func (x *screening) fullChoices() []choice {
	menu := x.newMenu()
	for _, pos := range slices.Backward(x.promises()) {
		menu.offer(Hint{Cut: Promised, Full: true}, x.Space.InOrder(pos))
	}
	// The last flush of an operation that promises something leaves the disk as that promise does.
	for _, pos := range x.flushes() {
		state, promises := x.Space.InOrder(pos), x.promises()
		if next, _ := slices.BinarySearch(promises, pos); next == len(promises) ||
			x.Space.InOrder(promises[next]).Key() != state.Key() {
			menu.offer(Hint{Cut: Flushing, Full: true}, state)
		}
	}
	return menu.choices
}

// briefChoices lists the cuts for a brief recovery.
func (x *screening) briefChoices() []choice {
	menu := x.newMenu()
	menu.offer(Hint{Cut: Unmounted}, x.Space.InOrder(len(x.Recording.Log)))
	for _, pos := range x.promises() {
		menu.offer(Hint{Cut: Promised}, x.Space.InOrder(pos))
	}
	if x.Target.Profile.OnlySynced {
		return menu.choices
	}
	for state := range x.Space.Enumerate(0) {
		if _, torn := state.Torn(); torn || writesBeforeFlush(x.Recording, state.Position()) {
			menu.offer(Hint{Cut: Inside}, state)
		}
	}
	for _, pos := range x.flushes() {
		menu.offer(Hint{Cut: Flushing}, x.Space.InOrder(pos))
		for _, state := range x.losingOneCache(pos) {
			menu.offer(Hint{Cut: Lossy}, state)
		}
		if unflushed := x.Space.Unflushed(pos); len(unflushed) > 1 && x.mayLose() {
			for _, lost := range unflushed[:len(unflushed)-1] {
				menu.offer(Hint{Cut: Lossy}, x.Space.Losing(pos, func(entry int) bool { return entry == lost }))
			}
		}
	}
	return menu.choices
}

// flushes returns the positions that follow the last write before each flush, if such cuts can be judged.
func (x *screening) flushes() (positions []int) {
	if x.Target.Profile.OnlySynced {
		return nil
	}
	r := x.Recording
	for pos := r.Spans[0].Start; pos < len(r.Log); pos++ {
		if r.Log[pos].Kind == statex.Write && !writesBeforeFlush(r, pos+1) {
			positions = append(positions, pos+1)
		}
	}
	return positions
}

// A menu sorts states into choices.
type menu struct {
	*screening
	choices []choice
	indexes map[place]int
}

type place struct {
	Hint
	during int
}

func (x *screening) newMenu() *menu { return &menu{screening: x, indexes: map[place]int{}} }

// offer keeps an even sample of each choice's states. A write of many blocks has a state for each,
// and most of those differ only in file data.
func (m *menu) offer(hint Hint, state statex.State) {
	const mostStates = 16
	at := place{hint, during(m.Recording, state.Position())}
	if _, ok := m.indexes[at]; !ok {
		m.indexes[at] = len(m.choices)
		m.choices = append(m.choices, choice{Hint: hint, traits: traitsOf(m.Target, m.Ops, hint, at.during)})
	}
	c := &m.choices[m.indexes[at]]
	if c.offered++; len(c.states) < mostStates {
		c.states = append(c.states, state)
	} else if i := m.random.IntN(c.offered); i < mostStates {
		c.states[i] = state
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
