// Package overlap judges a workload whose operations overlap. docs/threads.md has the rules.
//
// Valid states come from reruns that have no threads, one for each order in which the operations may have taken
// effect. Those orders count that give the results and the trees of the recording. A crash state is
// wrong only if it is so under each of them.
package overlap

import (
	"errors"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// MaxOrders bounds the reruns for one recording.
const MaxOrders = 12

// Rerun finds the history of a workload that has no "&".
type Rerun func(*workload.Workload) (history.Found, error)

// Failure is an order in whose rerun the file system misbehaves with no crash at all.
type Failure struct {
	Order    *workload.Workload
	Findings []verifier.Finding
}

// errFailure ends a search that has met a Failure.
var errFailure = errors.New("the rerun has findings")

// An order is one in which all operations of a workload may have taken effect.
type order struct {
	indexes []int // of the operation at each place
	history *validfinder.History
}

// Summary says how far a recording can be judged.
type Summary struct {
	// Tried counts the orders that were rerun, and Fitting those that the judge goes by.
	Tried, Fitting int
	// Doubt, if not empty, says why the recovered trees are not compared with valid states
	// once the operation with the index DoubtFrom has started. Their structure is still checked.
	Doubt     string
	DoubtFrom int
}

// A search narrows down the orders, window by window.
type search struct {
	run
	Summary
	name    string
	rerun   Rerun
	fitting []order // in the windows so far; in later ones they follow the returns
	failure *Failure
}

// Find returns the judge for a recording of a workload, or else a failure or an error.
func Find(t *target.Target, w *workload.Workload, recording *record.Recording, rerun Rerun) (*Judge, *Failure, error) {
	s := &search{run: run{workload.FillAppends(w.Ops), recording}, name: w.Name, rerun: rerun}
	if err := s.find(); errors.Is(err, errFailure) {
		return nil, s.failure, nil
	} else if err != nil {
		return nil, nil, err
	}
	s.Fitting = len(s.fitting)
	return newJudge(t, s.run, s.Summary, s.fitting), nil, nil
}

func (s *search) find() error {
	indexes := make([]int, len(s.ops))
	for i := range indexes {
		indexes[i] = i
	}
	for _, window := range s.Windows {
		copy(indexes[window.First:], s.orders(window.Window)[0])
	}
	first, err := s.try(indexes)
	if err != nil {
		return err
	}
	if i := s.disagreement(first, 0, s.Windows[0].First, false); i >= 0 {
		return usage.Errorf("%s:%d: how far %s gets depends on the syncs before it, "+
			"so the workload has no valid states to compare with", s.name, s.ops[i].Line, s.ops[i])
	}
	s.fitting = []order{first}
	for k, window := range s.Windows {
		if s.Doubt, err = s.narrow(k); err != nil {
			return err
		} else if s.Doubt != "" {
			s.DoubtFrom = window.First
			break
		}
	}
	return nil
}

// try reruns the operations in an order. Each writes the data that it wrote in the recording.
func (s *search) try(indexes []int) (order, error) {
	w := &workload.Workload{Name: s.name}
	for place, i := range indexes {
		op := s.ops[i]
		op.Thread, op.Moved = false, i-place
		w.Ops = append(w.Ops, op)
	}
	s.Tried++
	o := order{indexes: indexes}
	found, err := s.rerun(w)
	if o.history = found.History; err == nil && len(found.Findings) > 0 {
		s.failure, err = &Failure{w, o.renumbered(found.Findings)}, errFailure
	}
	return o, err
}

// renumbered returns findings in which PromisedAt counts the workload's operations, and not the order's.
func (o order) renumbered(findings []verifier.Finding) []verifier.Finding {
	findings = slices.Clone(findings)
	for k, f := range findings {
		if f.PromisedAt > 0 {
			findings[k].PromisedAt = o.indexes[f.PromisedAt-1] + 1
		}
	}
	return findings
}

// narrow goes through the orders of the k-th window. If it cannot, or none fits, it says why and changes nothing.
func (s *search) narrow(k int) (doubt string, err error) {
	w := s.Windows[k]
	if pairs := s.overlapping(w.Window, s.interleave); len(pairs) > 0 {
		return fmt.Sprintf("no lock keeps lines %d and %d from mixing their data",
			s.ops[pairs[0][0]].Line, s.ops[pairs[0][1]].Line), nil
	}
	orders := s.orders(w.Window)
	if s.Tried+len(s.fitting)*(len(orders)-1) > MaxOrders {
		return fmt.Sprintf("the operations that overlap have more than the limit of %d orders", MaxOrders), nil
	}
	candidates := slices.Clone(s.fitting)
	for _, before := range s.fitting {
		for _, within := range orders[1:] {
			o, err := s.try(slices.Concat(before.indexes[:w.First], within, before.indexes[w.Last+1:]))
			if err != nil {
				return "", err
			}
			candidates = append(candidates, o)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(o order) bool { return !s.fits(o, k) })
	if len(candidates) == 0 {
		return "no order of whole operations gives the results and the tree that the threads gave", nil
	}
	s.fitting = candidates
	return "", nil
}

// fits says whether an order agrees with the recording from the k-th window up to the next.
func (s *search) fits(o order, k int) bool {
	w, next := s.Windows[k], len(s.ops)
	if k+1 < len(s.Windows) {
		next = s.Windows[k+1].First
	}
	end := verifier.Moment{Done: w.Last + 1, Started: w.Last + 1}
	return s.disagreement(o, w.First, w.Last+1, true) < 0 && s.disagreement(o, w.Last+1, next, false) < 0 &&
		(w.Tree == nil || len(verifier.Differences(o.history, end, w.Tree)) == 0)
}

// disagreement returns the index of the first operation, between two places, that gets further in the recording or
// in the rerun, or -1. In a window only changes count, since the others are not rerun where they took effect.
func (s *search) disagreement(o order, from, to int, window bool) int {
	for place := from; place < to; place++ {
		i := o.indexes[place]
		recorded, rerun := s.Results[i], o.history.Steps[place]
		if window && !s.ops[i].Modifies() {
			continue
		}
		if (recorded.Errno == 0) != (rerun.Errno == 0) || recorded.Reached != rerun.Reached && !s.contested(i) {
			return i
		}
	}
	return -1
}

// contested says whether a change has overlapped one with which it does not commute. What the guest
// saw of its names and its file afterwards may then be the other's work.
func (r run) contested(index int) bool {
	w, ok := r.windowOf(index)
	return ok && slices.ContainsFunc(r.changes(w), func(other int) bool {
		return r.Overlaps(index, other) && r.conflict(index, other)
	})
}

func (r run) windowOf(index int) (workload.Window, bool) {
	for _, w := range r.Windows {
		if w.Has(index) {
			return w.Window, true
		}
	}
	return workload.Window{}, false
}

// floats says whether an operation lies in a window and changes nothing, so that withOthers has placed it.
func (r run) floats(index int) bool {
	_, ok := r.windowOf(index)
	return ok && !r.ops[index].Modifies()
}
