// Package minimiser shrinks a workload, or any list, for as long as a predicate holds for it.
package minimiser

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/powercut/powercut/workload"
)

// How often Minimise may call shows for shortcuts, for fewer threads, and for plainer arguments.
const (
	maxShortcuts    = 6
	maxFewerThreads = 8
	maxPlainer      = 10
)

// Minimise removes operations from w and makes the rest plainer. No single
// operation of the result can go: without it the text does not parse, or shows
// is false. The result has Ops[i] on line i+1, and w is left as it is.
//
// shows is taken to be true of w. It is called only on workloads that parse
// with ioctls, and at most once for each text. It must answer false, not with an
// error, for a candidate that cannot run because it lost a line that it needed.
//
// An error from shows or ctx ends the search. It is returned as it is, together
// with the smallest workload so far. The workload is nil only if w does not parse.
func Minimise(ctx context.Context, w *workload.Workload, ioctls workload.Ioctls,
	shows func(context.Context, *workload.Workload) (bool, error),
) (*workload.Workload, error) {
	start, err := workload.Parse(w.Name, []byte(w.String()), ioctls)
	if err != nil {
		return nil, fmt.Errorf("reading the workload to minimise: %w", err)
	}
	s := &search{best: start, ioctls: ioctls, shows: shows, answers: map[string]bool{start.String(): true}}
	err = s.run(ctx)
	return s.best, err
}

type search struct {
	best    *workload.Workload
	ioctls  workload.Ioctls
	shows   func(context.Context, *workload.Workload) (bool, error)
	answers map[string]bool // by text
}

// run removes, rewrites, and removes again: a rewrite can make an operation needless that was needed before.
func (s *search) run(ctx context.Context) error {
	// A bug that needs no race is steadier without one, so that is tried first.
	if err := s.rewrite(ctx, 1, fewerThreads); err != nil {
		return err
	}
	first := newShrinker(s.best.Ops, s.try)
	if err := first.halve(ctx); err != nil {
		return err
	}
	if err := first.sweep(ctx); err != nil {
		return err
	}
	if err := s.rewrite(ctx, maxFewerThreads, fewerThreads); err != nil {
		return err
	}
	if err := s.rewrite(ctx, maxShortcuts, shortcuts); err != nil {
		return err
	}
	plainer := func(ops []workload.Op) iter.Seq[[]workload.Op] { return plainerForms(ops, s.ioctls) }
	if err := s.rewrite(ctx, maxPlainer, plainer); err != nil {
		return err
	}
	for {
		before := len(s.best.Ops)
		if err := newShrinker(s.best.Ops, s.try).sweep(ctx); err != nil {
			return err
		}
		if err := s.rewrite(ctx, before, withoutPairs); err != nil || len(s.best.Ops) == before {
			return err
		}
	}
}

// A rewriter yields simpler forms of a workload.
type rewriter func([]workload.Op) iter.Seq[[]workload.Op]

// rewrite replaces the best workload with the first of its forms for which shows holds, and starts again.
// It calls shows at most calls times, and does not try an edit again that has failed once.
func (s *search) rewrite(ctx context.Context, calls int, forms rewriter) (err error) {
	limit, refused := len(s.answers)+calls, map[string]bool{}
	for changed := true; changed; {
		changed = false
		for form := range forms(s.best.Ops) {
			edit := difference(s.best.Ops, form)
			if len(s.answers) >= limit {
				return nil
			} else if refused[edit] {
				continue
			}
			if changed, err = s.try(ctx, form); err != nil {
				return err
			} else if changed {
				break
			}
			refused[edit] = true
		}
	}
	return nil
}

func sameText(a, b workload.Op) bool { return a.String() == b.String() }

// difference identifies an edit: the index at which two lists first differ, and each without their common ends.
func difference(a, b []workload.Op) string {
	at := 0
	for ; len(a) > 0 && len(b) > 0 && sameText(a[0], b[0]); at++ {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && sameText(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return fmt.Sprint(at, a, b)
}

// withoutPairs drops a freeze with its thaw, or an opening with its close. Alone, neither of the two may parse.
func withoutPairs(ops []workload.Op) iter.Seq[[]workload.Op] {
	return func(yield func([]workload.Op) bool) {
		for i, first := range slices.Backward(ops) {
			n := slices.IndexFunc(ops[i:], func(op workload.Op) bool { return ends(op, first) })
			if n > 0 && !yield(slices.Concat(ops[:i], ops[i+1:i+n], ops[i+n+1:])) {
				return
			}
		}
	}
}

// ends reports whether op is the thaw of a freeze, or the close of a handle that first opens.
func ends(op, first workload.Op) bool {
	if first.Effect().Mount == workload.Freezes {
		return op.Effect().Mount == workload.Thaws
	}
	opens := first.Effect().Handle == workload.OpensHandle
	return opens && op.Effect().Handle == workload.ClosesHandle && op.Handle == first.Handle
}

// try makes ops the best workload if they parse and shows holds for them.
func (s *search) try(ctx context.Context, ops []workload.Op) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	text := (&workload.Workload{Ops: ops}).String()
	candidate, parseErr := workload.Parse(s.best.Name, []byte(text), s.ioctls)
	shown, asked := s.answers[text]
	if parseErr == nil && !asked {
		var err error
		if shown, err = s.shows(ctx, candidate); err != nil {
			return false, err
		}
		s.answers[text] = shown
	}
	if shown {
		s.best = candidate
	}
	return shown, nil
}
