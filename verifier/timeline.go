package verifier

import (
	"math"
	"slices"
	"sort"

	"github.com/powercut/powercut/specs"
)

// Time counts operations: at time t, the first t of them have returned.
const (
	never   = -1          // the last time at which something held a value that it has not held
	forever = math.MaxInt // the time of an event that has not happened
)

// A span is the times from first to last.
type span struct{ first, last int }

// A timeline is the values that one name, attribute or block has had. Before the first, it had V's zero value.
type timeline[V any] []version[V]

type version[V any] struct {
	since int
	value V
}

// set appends a value. If an operation sets two, the first counts as held only until the time before.
func (l *timeline[V]) set(since int, value V) { *l = append(*l, version[V]{since, value}) }

// upTo returns the versions that began by time t.
func (l timeline[V]) upTo(t int) timeline[V] {
	return l[:sort.Search(len(l), func(i int) bool { return l[i].since > t })]
}

// at returns the value at time t.
func (l timeline[V]) at(t int) (value V) {
	l = l.upTo(t)
	if len(l) > 0 {
		value = l[len(l)-1].value
	}
	return value
}

// lastHeld returns the latest time, up to now, at which the value matched, or never. It tries the newest first.
func (l timeline[V]) lastHeld(now int, matches func(V) bool) int {
	for _, v := range slices.Backward(l.upTo(now)) {
		if matches(v.value) {
			return now
		}
		now = v.since - 1
	}
	if zero := *new(V); now >= 0 && matches(zero) {
		return now
	}
	return never
}

// A promise is what one persistence operation guarantees of one timeline. Once the operation
// has returned, at the time made, a value that was last held before the time floor may not come back.
type promise struct {
	made, floor   int
	specs.Promise // the level and the source of the rule behind it
}

// promises are in the order in which they were made. Their floors never decrease.
type promises []promise

// latest returns the last promise made by time t. The zero promise guarantees nothing.
func (all promises) latest(t int) promise {
	n := sort.Search(len(all), func(i int) bool { return all[i].made > t })
	if n == 0 {
		return promise{}
	}
	return all[n-1]
}

// changedBy returns the promises that were made by an operation which gave l a new value.
func (l timeline[V]) changedBy(all promises) (own promises) {
	for _, p := range all {
		if past := l.upTo(p.made); len(past) > 0 && past[len(past)-1].since == p.made {
			own = append(own, p)
		}
	}
	return own
}

// broken takes the last time at which a recovered value was held, and the number of operations that had returned.
// It returns the gravest promise that the value breaks. A value that was never held is a bug even with no promise.
func broken(held, done int, lists ...promises) (worst promise, ok bool) {
	if held == never {
		worst, ok = promise{Promise: specs.Promise{Level: specs.Bug}}, true
	}
	for _, list := range lists {
		p := list.latest(done)
		if p.made == 0 || p.floor <= held {
			continue
		}
		if !ok || p.Level.Compare(worst.Level) > 0 || p.Level == worst.Level && p.made > worst.made {
			worst, ok = p, true
		}
	}
	return worst, ok
}

// under returns a promise that holds only together with a rule. It has the milder level of the two.
func (p promise) under(rule specs.Promise) promise {
	if rule.Level.Compare(p.Level) <= 0 {
		p.Promise = rule
	}
	return p
}

// finding returns the finding for breaking p.
func (p promise) finding(code Code, path, expected, found string) Finding {
	return Finding{
		Symptom: Symptom{Level: p.Level, Code: code},
		Path:    path, Expected: expected, Found: found,
		PromisedAt: p.made, Source: p.Source,
	}
}
