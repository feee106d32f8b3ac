package workload

import (
	"fmt"
	"slices"
)

// The limits of a window. The oracle tries the orders of its operations, whose number grows quickly.
const (
	MaxThreads     = 3 // lines with "&"
	MaxOverlapping = 8 // operations, from the first line with "&" on
)

// Window is a run of operations that may overlap each other, or a request that the disk holds.
// It starts at a hold or at a line with "&", and ends at the next wait or with the workload.
type Window struct{ First, Last int } // indexes; both are within it

// Has reports whether the operation with an index lies in the window.
func (w Window) Has(index int) bool { return w.First <= index && index <= w.Last }

func opensWindow(op Op) bool { return op.Thread || op.Verb == Hold }

// Windows lists those of some operations, in order.
func Windows(ops []Op) (windows []Window) {
	open := false
	for i, op := range ops {
		if !open && opensWindow(op) {
			windows, open = append(windows, Window{First: i}), true
		}
		if open {
			windows[len(windows)-1].Last, open = i, op.Verb != Wait
		}
	}
	return windows
}

// Threaded reports whether the workload has a window.
func (w *Workload) Threaded() bool { return slices.ContainsFunc(w.Ops, opensWindow) }

// Sequential returns operations that run one after another: without each "&", hold and wait.
func Sequential(ops []Op) (plain []Op) {
	for _, op := range ops {
		if op.Thread = false; op.Verb != Hold && op.Verb != Wait {
			plain = append(plain, op)
		}
	}
	return plain
}

// FillAppends gives a BYTE to each append that lacks one and may overlap another operation.
// Pattern depends on the offset, which such an append cannot know before it writes.
func FillAppends(ops []Op) []Op {
	ops = slices.Clone(ops)
	threads := false
	for i, op := range ops {
		threads = op.Thread || threads && op.Verb != Wait
		if threads && op.Effect().Data == Appends {
			ops[i].Fill, ops[i].HasFill = op.Pattern(i, 0)[0], true
		}
	}
	return ops
}

// MayOverlap reports whether the operation may stand in a window. Those that may not
// change what all threads rely on, such as the handles or the mount.
func (o Op) MayOverlap() bool {
	e := o.Effect()
	if o.Call != nil {
		return o.Call.Program == nil && !o.Call.Begins && !o.Call.Ends
	}
	return e.Handle == KeepsHandle && (e.Mount == KeepsMount || e.Mount == DropsCaches)
}

// windowState is what the parser knows of the window that is open. Its zero value stands for none.
type windowState struct {
	line, holdLine       int
	threads, overlapping int
}

// ExcludesThreads reports whether a workload that has the operation may have no window at all.
func (o Op) ExcludesThreads() bool { return o.StartsAnew() || o.isFault() }

func (s *sequence) checkThreads(op Op) error {
	if s.threaded == nil && opensWindow(op) {
		s.threaded = new(op)
	}
	if s.unthreaded == nil && op.ExcludesThreads() {
		s.unthreaded = new(op)
	}
	if s.threaded != nil && s.unthreaded != nil {
		return fmt.Errorf("one workload cannot have both threads or holds (line %d) and %.60s (line %d)",
			s.threaded.Line, s.unthreaded, s.unthreaded.Line)
	}
	return s.checkWindow(op)
}

func (s *sequence) checkWindow(op Op) error {
	w := &s.window
	switch {
	case op.Thread && (op.Verb == Hold || op.Verb == Wait):
		return fmt.Errorf(`%s cannot run in a thread; remove the "&"`, op.Verb)
	case op.Verb == Wait:
		*w = windowState{}
		return nil
	case w.line == 0 && !opensWindow(op):
		return nil
	case s.frozenAt != 0:
		return fmt.Errorf("no thread or hold can start while the file system is frozen, since line %d", s.frozenAt)
	case !op.MayOverlap() && op.Thread:
		return fmt.Errorf("%.60s cannot run in a thread", op.name())
	case !op.MayOverlap():
		return fmt.Errorf(`%.60s cannot overlap the thread or hold of line %d; put a "wait" before it`,
			op.name(), w.line)
	case w.line == 0:
		w.line = op.Line
	}
	return w.count(op)
}

func (o Op) name() string {
	if o.Call != nil {
		return o.Call.Text
	}
	return string(o.Verb)
}

func (w *windowState) count(op Op) error {
	if op.Verb == Hold {
		if w.holdLine != 0 {
			return fmt.Errorf(`the disk holds one request at a time; put a "wait" after the hold of line %d`,
				w.holdLine)
		}
		w.holdLine = op.Line
		return nil
	}
	if op.Thread {
		w.threads++
	}
	if w.threads > 0 {
		w.overlapping++
	}
	switch {
	case w.threads > MaxThreads:
		return fmt.Errorf(`more than the limit of %d threads are started before a "wait"`, MaxThreads)
	case w.overlapping > MaxOverlapping:
		return fmt.Errorf(`more than the limit of %d operations lie between a "&" and its "wait"`, MaxOverlapping)
	}
	return nil
}
