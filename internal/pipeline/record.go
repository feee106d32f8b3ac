package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Recording is one run of a workload: its operations, the background work that they leave, and a clean unmount.
type Recording struct {
	// Log has two marks for each operation, where it starts and where it returns, and one after each Ending.
	Log     []statex.Entry
	marks   []int // the indexes of the operations' marks
	settled int   // the index of the mark after the background work

	results []validfinder.Result

	// Of a program: its system calls, its output, and how long that was when each call returned.
	calls     []string
	printed   []byte
	printedBy []int
}

// Ending is what a recording goes on through after the last operation. It promises nothing and changes no file.
type Ending string

// The endings, in order.
const (
	BackgroundWork Ending = "background work" // after a thaw, and the closing of every handle
	Unmounting     Ending = "unmount"
)

// EndingAt returns the ending that a power failure at a position interrupts. It is empty
// up to the first request that follows the last operation.
func (r *Recording) EndingAt(pos int) Ending {
	ending := Ending("")
	for i := r.marks[len(r.marks)-1]; i < pos; i++ {
		if r.Log[i].Kind != statex.Mark {
			if ending = BackgroundWork; i > r.settled {
				return Unmounting
			}
		}
	}
	return ending
}

// MomentAt says how far the workload had come at a position in the log.
func (r *Recording) MomentAt(pos int) verifier.Moment {
	passed, _ := slices.BinarySearch(r.marks, pos)
	return verifier.Moment{Done: passed / 2, Started: (passed + 1) / 2}
}

// Span returns the positions of the marks at which the index-th operation starts and returns.
func (r *Recording) Span(index int) (start, end int) { return r.marks[2*index], r.marks[2*index+1] }

// returned gives the position at which t operations have just returned.
func (r *Recording) returned(t int) int { return r.marks[2*t-1] + 1 }

func (r *Recording) touched() (ids [][]tree.ID) {
	for _, result := range r.results {
		ids = append(ids, result.Touched())
	}
	return ids
}

// Succeeded says whether the index-th operation did.
func (r *Recording) Succeeded(index int) bool { return r.results[index].Errno == 0 }

// Count returns how many entries of a kind the workload caused. What the mount before it wrote is left out.
func (r *Recording) Count(kind statex.EntryKind) int { return r.count(kind, len(r.Log)) }

// WritesBefore returns how many of the workload's writes lie before a position.
func (r *Recording) WritesBefore(pos int) int { return r.count(statex.Write, pos) }

func (r *Recording) count(kind statex.EntryKind, end int) (n int) {
	for _, e := range r.Log[min(r.marks[0], end):end] {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

// A script does the operations of a recording on the mounted disk, and marks each in the log.
type script func(context.Context, *guest, *qemuhook.Recorder, *Recording) error

func scriptOf(w *workload.Workload) script {
	return func(ctx context.Context, g *guest, hook *qemuhook.Recorder, r *Recording) error {
		if err := r.run(ctx, g, hook, w); err != nil {
			return err
		}
		if err := must(g.act(ctx, agent.Background)); err != nil {
			return err
		}
		if err := hook.Mark(string(BackgroundWork)); err != nil {
			return err
		}
		if err := must(g.Unmount(ctx)); err != nil {
			return err
		}
		return hook.Mark(string(Unmounting))
	}
}

// record runs a script on the recorded disk. If the kernel misbehaves even so, it returns findings instead.
func (s *Session) record(ctx context.Context, lend lender, run script) (r *Recording, findings []verifier.Finding, err error) {
	var failure error
	err = lend(ctx, func(g *guest) (err error) {
		g.KernelLog()
		r = &Recording{}
		findings, err = g.blame(s.recordOn(ctx, g, run, r))
		// A failed operation leaves the guest as good as it was.
		if failure = nil; errors.As(err, new(InputError)) {
			failure, err = err, nil
		}
		return err
	})
	return r, findings, errors.Join(err, failure)
}

func (s *Session) recordOn(ctx context.Context, g *guest, run script, r *Recording) error {
	overlay, err := s.cache.Temp()
	if err != nil {
		return err
	}
	defer overlay.Close()
	log, err := s.cache.Temp()
	if err != nil {
		return err
	}
	defer log.Close()
	hook, err := qemuhook.Record(ctx, g.Monitor(), string(agent.Recorded), s.base.File, overlay, log)
	if err != nil {
		return g.Explain(ctx, err)
	}
	if err := must(g.mount(ctx, agent.Recorded, g.profile.MountOptions, workloadClock)); err != nil {
		return err
	}
	if err := must(g.act(ctx, agent.Settle)); err != nil {
		return err
	}
	failure := run(ctx, g, hook, r)
	if failure != nil && !errors.As(failure, new(InputError)) {
		return failure
	}
	// If the script has not unmounted, what this writes comes after the last mark, and so after every power failure.
	if err := must(g.Unmount(ctx)); err != nil {
		return err
	}
	if r.Log, err = hook.Stop(ctx); err != nil {
		return g.Explain(ctx, err)
	}
	for i, e := range r.Log {
		switch {
		case e.Kind != statex.Mark || e.Label == string(Unmounting):
		case e.Label == string(BackgroundWork):
			r.settled = i
		default:
			r.marks = append(r.marks, i)
		}
	}
	return failure
}

func (r *Recording) run(ctx context.Context, g *guest, hook *qemuhook.Recorder, w *workload.Workload) error {
	for i, op := range w.Ops {
		if err := hook.Mark(fmt.Sprint("start-", i+1)); err != nil {
			return err
		}
		result, err := g.do(ctx, i, op, false)
		if err != nil {
			return err
		}
		if err := hook.Mark(fmt.Sprint("return-", i+1)); err != nil {
			return err
		}
		if result.Errno != 0 && !op.MayFail {
			return InputError{&OpError{File: w.Name, Op: op, Errno: result.Errno, Ending: result.Ending}}
		}
		r.results = append(r.results, result)
	}
	return nil
}

// OpError is an operation that failed, on a line that does not allow for it.
type OpError struct {
	File   string
	Op     workload.Op
	Errno  syscall.Errno
	Ending string // of a command
}

func (e *OpError) Error() string {
	if e.Ending != "" {
		return fmt.Sprintf(`%s:%d: %s fails (%s); start the line with "?" if it may`, e.File, e.Op.Line, e.Op, e.Ending)
	}
	return fmt.Sprintf(`%s:%d: %s fails with %s (%v); start the line with "?" if it may`, e.File, e.Op.Line, e.Op, unix.ErrnoName(e.Errno), e.Errno)
}

// Is makes an operation that the file system lacks a workload.ErrUnsupported.
func (e *OpError) Is(target error) bool {
	return target == workload.ErrUnsupported && e.Errno == syscall.EOPNOTSUPP
}
