package verifier

import (
	"slices"
	"sort"

	"github.com/powercut/powercut/specs"
)

// Time counts operations: at time t, the first t of them have returned.

// never is the time at which something held a value that it has not held.
const never = -1

// A timeline is the values that one name, attribute or block has had. Before the first, it had V's zero value.
type timeline[V any] []version[V]

type version[V any] struct {
	since int
	value V
}

// set appends a value. A second one for the same time follows the first, which was thus held only in passing.
func (l *timeline[V]) set(since int, value V) { *l = append(*l, version[V]{since, value}) }

// upTo returns the versions that began by time t.
func (l timeline[V]) upTo(t int) timeline[V] {
	return l[:sort.Search(len(l), func(i int) bool { return l[i].since > t })]
}

// at returns the value at time t.
func (l timeline[V]) at(t int) (value V) {
	if l = l.upTo(t); len(l) > 0 {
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

// A vow is a promise as it bears on one timeline: from the time when it is made, no value older than floor may come back.
type vow struct {
	made, floor int
	specs.Promise
}

// vows are in the order in which they were made. Their floors do not fall.
type vows []vow

// latest returns the last vow made by time t. The zero vow promises nothing.
func (v vows) latest(t int) vow {
	if n := sort.Search(len(v), func(i int) bool { return v[i].made > t }); n > 0 {
		return v[n-1]
	}
	return vow{}
}

// changedBy returns the vows that were made by an operation which gave l a new value.
func (l timeline[V]) changedBy(all vows) (own vows) {
	for _, v := range all {
		if past := l.upTo(v.made); len(past) > 0 && past[len(past)-1].since == v.made {
			own = append(own, v)
		}
	}
	return own
}

// broken returns the gravest of the vows made by time done that a value last held at time held breaks.
// A value that was never held breaks, if nothing else, the base image's.
func broken(held, done int, lists ...vows) (worst vow, ok bool) {
	if held == never {
		worst, ok = vow{Promise: specs.Promise{Level: specs.Bug}}, true
	}
	for _, list := range lists {
		if v := list.latest(done); v.made > 0 && v.floor > held {
			if !ok || v.Level.Compare(worst.Level) > 0 || v.Level == worst.Level && v.made > worst.made {
				worst, ok = v, true
			}
		}
	}
	return worst, ok
}

// under returns v as it stands when it also needs a rule: at the milder level of the two.
func (v vow) under(rule specs.Promise) vow {
	if rule.Level.Compare(v.Level) <= 0 {
		v.Promise = rule
	}
	return v
}
