package statex

import (
	"context"
	"math/big"
	"slices"
)

// Limits bound an exploration.
type Limits struct {
	Lose    int  // at most this many unflushed writes are lost, or AnyLoss
	Budget  int  // recoveries beyond those of in-order states
	NoPrune bool // recover every distinct state, whatever recovery reads
	Workers int  // recoveries under way at once; at least 1
}

// Reads says what a recovery depended on, as numbers of blocks of BlockSize in the state's image.
type Reads struct {
	// Used lists the blocks whose content may have changed what it did.
	// Any order is right, but that of their first reads gives the fewest classes.
	Used []int64
	// Data lists blocks that it only copied into its result. The result for
	// another version of such a block can be worked out without a recovery.
	Data []int64
}

// Explorer is the caller's side of an exploration. R is the result of a recovery.
type Explorer[R any] interface {
	// Recover must start from cold caches and report the reads of every step.
	// Up to Limits.Workers calls run at once.
	Recover(ctx context.Context, state State) (R, Reads, error)
	// Visit is given a class whose members all recover to result, except for the content of
	// the blocks in Reads.Data. To cover those, it is called again with subsets of the class, until
	// each version of each such block has been in the First or an At state of some call.
	// Calls do not overlap. Returning false ends the exploration.
	Visit(class *Class, result R, so Progress) bool
}

// Progress says how far an exploration has come. Its numbers are not to be changed.
type Progress struct {
	States, Decided *big.Int
	Recoveries      int
	// Exhaustive is true at the end if every state was visited at every position where it can occur.
	Exhaustive bool
}

// maxIdleSteps ends an exploration that keeps splitting classes with no need for a
// recovery. Blocks that flip between equal contents could keep that up for ever.
const maxIdleSteps = 50_000

// Explore decides the states of s, likeliest first, until none is left or the budget is spent.
//
// Recovery depends only on the blocks that it reads. So one recovery decides the
// class of all states that agree with it on those, and the rest of the space is
// split by the first such block that differs. An earlier recovery is reused, in
// any interval, wherever the bytes that it read are the same.
func Explore[R any](ctx context.Context, s *Space, limits Limits, explorer Explorer[R]) (Progress, error) {
	ctx, cancel := context.WithCancel(ctx)
	x := &exploration[R]{space: s, limits: limits, explorer: explorer, finished: make(chan *attempt[R])}
	x.progress = Progress{States: s.Count(limits.Lose), Decided: new(big.Int), Exhaustive: true}
	for i := range s.intervals {
		x.todo.add(pending{in: &s.intervals[i]})
	}
	err := x.run(ctx)
	cancel()
	for range x.running {
		<-x.finished
	}
	if err != nil || x.stopped || x.todo.Len() > 0 || x.todo.overflowed {
		x.progress.Exhaustive = false
	}
	return x.progress, err
}

type exploration[R any] struct {
	space    *Space
	limits   Limits
	explorer Explorer[R]

	todo     frontier
	known    []*recovery[R]
	finished chan *attempt[R]
	running  []*attempt[R]
	spent    int
	idle     int
	stopped  bool
	progress Progress
}

// A recovery is remembered by what it read of the blocks that the log changes.
type recovery[R any] struct {
	result   R
	used     []int
	contents []contentID
	data     []int
	hint     int // where the last mismatch was, which is where the next one tends to be
}

// An attempt is a recovery under way.
type attempt[R any] struct {
	state   State
	classes []*Class // whose first members all hold the bytes of state

	result R
	reads  Reads
	err    error
}

func (x *exploration[R]) run(ctx context.Context) error {
	for !x.stopped && ctx.Err() == nil {
		if x.todo.Len() > 0 && len(x.running) < x.limits.Workers {
			x.step(ctx, x.todo.take().class(x.space, x.limits.Lose))
			continue
		}
		if len(x.running) == 0 {
			break
		}
		done := <-x.finished
		x.running = slices.DeleteFunc(x.running, func(a *attempt[R]) bool { return a == done })
		if done.err != nil {
			return done.err
		}
		x.progress.Recoveries++
		r := x.remember(done)
		for _, c := range done.classes {
			x.decide(c, r)
		}
	}
	return ctx.Err()
}

// step decides the first member of c from memory, or starts its recovery if the budget allows.
func (x *exploration[R]) step(ctx context.Context, c *Class) {
	if !c.inOrder() {
		x.idle++
		if x.idle > maxIdleSteps && len(x.running) == 0 {
			x.stopped = true
			return
		}
	}
	state := c.First()
	for _, r := range slices.Backward(x.known) {
		if r.standsFor(state) {
			x.decide(c, r)
			return
		}
	}
	for _, other := range x.running {
		if other.state.equal(state) {
			other.classes = append(other.classes, c)
			return
		}
	}
	if !c.inOrder() {
		if x.spent >= x.limits.Budget {
			x.progress.Exhaustive = false
			return
		}
		x.spent++
	}
	x.idle = 0
	a := &attempt[R]{state: state, classes: []*Class{c}}
	x.running = append(x.running, a)
	go func() {
		a.result, a.reads, a.err = x.explorer.Recover(ctx, state)
		x.finished <- a
	}()
}

func (r *recovery[R]) standsFor(state State) bool {
	for n := range r.used {
		if i := (r.hint + n) % len(r.used); state.content(r.used[i]) != r.contents[i] {
			r.hint = i
			return false
		}
	}
	return true
}

func (x *exploration[R]) remember(done *attempt[R]) *recovery[R] {
	r := &recovery[R]{result: done.result}
	if x.limits.NoPrune {
		for i := range x.space.blocks {
			r.used = append(r.used, i)
		}
	} else {
		r.used, r.data = x.space.indexes(done.reads.Used), x.space.indexes(done.reads.Data)
	}
	for _, b := range r.used {
		r.contents = append(r.contents, done.state.content(b))
	}
	x.known = append(x.known, r)
	return r
}

// indexes returns, once each and in order, the indexes in s.blocks of what the log changes in the numbered blocks.
func (s *Space) indexes(numbers []int64) []int {
	var indexes []int
	seen := map[int]bool{}
	for _, number := range numbers {
		for unit, end := s.unitsOf(number); unit < end; unit++ {
			if i, ok := s.blockAt[unit]; ok && !seen[i] {
				seen[i] = true
				indexes = append(indexes, i)
			}
		}
	}
	return indexes
}

// decide gives r to the members of c that agree with its first on what r read, and queues the others.
func (x *exploration[R]) decide(c *Class, r *recovery[R]) {
	state, pinned := c.First(), c.pinned()
	pins := slices.Grow(slices.Clone(c.pins), len(r.used))
	for _, b := range r.used {
		versions := c.in.versions[b]
		if pinned[b] || len(versions) == 0 {
			continue
		}
		held := state.landed(b)
		if held < versions[0] {
			held = noPiece
		}
		for _, other := range append([]int{noPiece}, versions...) {
			if other != held {
				x.queue(pending{in: c.in, pins: pins, differs: &pin{b, other}})
			}
		}
		pins = append(pins, pin{b, held})
	}
	decided := x.space.class(c.in, pins, x.limits.Lose)
	x.progress.Decided = new(big.Int).Add(x.progress.Decided, decided.count())
	for _, part := range append([]*Class{decided}, decided.variants(r.data)...) {
		x.stopped = x.stopped || !x.explorer.Visit(part, r.result, x.progress)
	}
}

func (x *exploration[R]) queue(p pending) {
	if c := p.class(x.space, x.limits.Lose); !c.empty() {
		p.rank = c.rank()
		x.todo.add(p)
	}
}
