package workload

import (
	"fmt"
	"slices"
)

// Faulty reports whether some operations make the disk fail a request, or fill it.
// Two runs of them may then differ in which of them succeed.
func Faulty(ops []Op) bool { return slices.ContainsFunc(ops, Op.isFault) }

func (o Op) isFault() bool { return o.Verb == Fail || o.Verb == Fill }

// checkFaults refuses a fail beside a fill, and either beside a line that starts anew.
// Each of the three has its own way to find the valid states.
func (s *sequence) checkFaults(op Op) error {
	if !op.isFault() && !op.StartsAnew() {
		return nil
	}
	for _, earlier := range s.exclusive {
		if earlier.isFault() != op.isFault() || op.isFault() && earlier.Verb != op.Verb {
			return fmt.Errorf("a workload cannot have both this and line %d, %.60s", earlier.Line, earlier)
		}
	}
	if !slices.ContainsFunc(s.exclusive, func(earlier Op) bool { return earlier.isFault() == op.isFault() }) {
		s.exclusive = append(s.exclusive, op)
	}
	return nil
}

// Has reports whether one of the workload's operations has a verb.
func (w *Workload) Has(verb Verb) bool {
	return slices.ContainsFunc(w.Ops, func(op Op) bool { return op.Verb == verb })
}
