package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/report"
)

// overlapping returns how many of some operations belong with the first, since one of those is still under way.
func overlapping(ops []report.Operation) int {
	n, end := 1, ops[0].Return
	for ; n < len(ops) && ops[n].Start < end; n++ {
		end = max(end, ops[n].Return)
	}
	return n
}

// An event is the start or the return of an operation.
type event struct {
	op      *report.Operation
	pos     int
	returns bool
}

// addOverlapping draws operations that overlap. One has a row where it starts and another where it returns, unless no
// other starts or returns in between. Each row has the requests up to the next, whichever thread has sent them.
func (d *drawing) addOverlapping(ops []report.Operation, promisedBy *report.Operation) {
	var events []event
	for i, op := range ops {
		events = append(events, event{&ops[i], op.Start, false}, event{&ops[i], op.Return, true})
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.pos, b.pos) })
	for i := 0; i < len(events); i++ {
		e, end := events[i], events[min(i+1, len(events)-1)]
		r := row{Operation: e.op, Promises: promisedBy != nil && promisedBy.Number == e.op.Number}
		switch {
		case !e.returns && end.op == e.op:
			d.add(r, e.pos, end.pos)
			i++
		case e.returns:
			r.Note = "returns"
			d.addRow(r, e.pos)
		default:
			if r.Note, r.Promises = "starts", false; e.pos < d.cut && d.cut <= e.op.Return {
				r.Note = "starts, and does not return"
			}
			d.addRow(r, e.pos)
		}
		if i+1 < len(events) {
			d.add(row{Note: "meanwhile"}, 0, events[i+1].pos)
		}
	}
}

// addRow draws a row that has no requests, on its side of the cut.
func (d *drawing) addRow(r row, pos int) {
	if pos < d.cut {
		d.Before = append(d.Before, r)
	} else {
		d.After = append(d.After, r)
	}
}

// markHolds marks each request that was held, and says for how long.
func (d *drawing) markHolds(k *report.Kept) {
	for _, h := range k.Crash.Holds {
		i := slices.IndexFunc(d.left, func(r request) bool { return r.Position == h.Request })
		if i < 0 {
			continue
		}
		d.left[i].held = true
		name, _, _ := strings.Cut(d.left[i].words(), ":")
		until := "the threads were awaited"
		if h.EndedBy > 0 {
			until = fmt.Sprintf("operation %d blocked on it", h.EndedBy)
		}
		d.Holds = append(d.Holds, fmt.Sprintf("For operation %d, the disk held %s until %s.", h.Operation, name, until))
	}
}

// interrupted names the operations that are under way at a cut.
func interrupted(k *report.Kept) string {
	var numbers []string
	for _, op := range k.Operations {
		if op.Start < k.Crash.Position && k.Crash.Position <= op.Return {
			numbers = append(numbers, fmt.Sprint(op.Number))
		}
	}
	if len(numbers) > 1 {
		return "during operations " + strings.Join(numbers, " and ")
	}
	return "during operation " + cmp.Or(strings.Join(numbers, ""), fmt.Sprint(k.Crash.Started))
}
