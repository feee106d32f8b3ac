package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/workload"
)

// Hold is a request that the disk kept unanswered while the workload went on.
type Hold struct {
	Operation int `json:"operation"` // the number of the line that asks for it
	// Request is its position in the log. It arrived at From, and was let go at Until.
	Request int `json:"request"`
	From    int `json:"from"`
	Until   int `json:"until"`
	// EndedBy, if not 0, is the number of the operation that blocked on it, and so ended the hold.
	EndedBy int `json:"ended_by,omitempty"`
}

func holds(recording *record.Recording) (all []Hold) {
	for _, w := range recording.Windows {
		if h := w.Hold; h != nil && h.Reached {
			all = append(all, Hold{Operation: h.Index + 1, Request: h.Entry, From: h.From, Until: h.Until})
			if h.Blocked {
				all[len(all)-1].EndedBy = h.By + 1
			}
		}
	}
	return all
}

// overlapping returns the numbers of the operations that were under way together with the index-th.
func overlapping(r *engine.Result, index int) (numbers []int) {
	isCall := func(i int) bool {
		return r.Workload.Ops[i].Verb != workload.Hold && r.Workload.Ops[i].Verb != workload.Wait
	}
	for _, w := range r.Recording.Windows {
		for i := w.First; i <= w.Last && w.Has(index) && isCall(index); i++ {
			if isCall(i) && r.Recording.Overlaps(index, i) {
				numbers = append(numbers, i+1)
			}
		}
	}
	return numbers
}

// lineNumbers spells the lines of the operations with some numbers, such as "lines 3 and 5".
func lineNumbers(r *engine.Result, numbers []int) string {
	var lines []string
	for _, number := range numbers {
		lines = append(lines, fmt.Sprint(r.Workload.Ops[number-1].Line))
	}
	last := len(lines) - 1
	if last == 0 {
		return "line " + lines[0]
	}
	return "lines " + strings.Join(lines[:last], ", ") + " and " + lines[last]
}

// during names the operations that a power failure at a position interrupts. There must be one.
func during(r *engine.Result, pos int) string {
	var names []string
	for _, i := range r.Recording.Running(pos) {
		names = append(names, line(r, i))
	}
	return "during " + strings.Join(names, ", and ")
}

// threadRows says what overlapped and what was held, in the last windows that had begun at a finding's cut.
func threadRows(r *engine.Result, f explore.Finding) (rows []row) {
	const most = 3
	if f.State == nil {
		return nil
	}
	windows := slices.DeleteFunc(slices.Clone(r.Recording.Windows), func(w record.Window) bool {
		return w.First >= f.Moment.Started
	})
	for _, w := range windows[max(len(windows)-most, 0):] {
		for i := w.First; i <= w.Last; i++ {
			if others := overlapping(r, i); others != nil && r.Workload.Ops[i].Thread {
				rows = append(rows, row{"overlap", line(r, i) + ", ran together with " + lineNumbers(r, others)})
			}
		}
		if w.Hold != nil && w.Hold.Reached {
			rows = append(rows, row{"held", holdWords(r, w, *f.State)})
		}
	}
	return rows
}

func holdWords(r *engine.Result, w record.Window, state statex.State) string {
	h, recording := w.Hold, r.Recording
	request := "a flush"
	if e := recording.Log[h.Entry]; e.Kind == statex.Write {
		request = fmt.Sprintf("write %d (%d bytes at sector %d%s)", recording.WritesBefore(h.Entry)+1,
			e.Length, e.Offset/512, OfDisk(diskNumber(e, state)))
	}
	ops := r.Workload.Ops
	end := "the workload's end"
	if h.Blocked {
		end = fmt.Sprintf("line %d blocked on it", ops[h.By].Line)
	} else if ops[w.Last].Verb == workload.Wait {
		end = fmt.Sprint("the wait of line ", ops[w.Last].Line)
	}
	return fmt.Sprintf("%s, from line %d until %s", request, ops[recording.MomentAt(h.From).Started-1].Line, end)
}

// threadNotes says what limits the verdict on a workload with threads or holds.
func threadNotes(r *engine.Result) (notes []string) {
	if r.Overlap == nil || r.Recording == nil {
		return nil
	}
	for _, w := range r.Recording.Windows {
		if w.Hold != nil && !w.Hold.Reached {
			notes = append(notes, line(r, w.Hold.Index)+", held nothing: the disk got no such request in time")
		}
	}
	if s := r.Overlap.Summary; s.Doubt != "" {
		notes = append(notes, fmt.Sprintf("from line %d on, only the structure is checked, and no promise: %s",
			r.Workload.Ops[s.DoubtFrom].Line, s.Doubt))
	}
	return notes
}
