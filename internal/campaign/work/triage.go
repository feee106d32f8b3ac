package work

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/source/minimiser"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// MinimisedName is the name of each workload that triage has been through.
const MinimisedName = "minimised.pcw"

const (
	// minimiseTime bounds the search, above all for a hang, where each try costs the timeout.
	// A race gets raceTime, since each candidate is recorded many times.
	minimiseTime = 4 * time.Minute
	raceTime     = 15 * time.Minute
	// closingTime is set aside before a job's deadline, to confirm and keep what there is by then.
	closingTime = 2 * time.Minute
	// fallbacks is how many of the smallest workloads are candidates to be kept.
	fallbacks = 3
)

// A candidate is an input that triage has run, and its result.
type candidate struct {
	Input
	result *engine.Result
}

// triage finds the sought symptom again, measures how often it shows, minimises the workload and keeps the finding.
// If the symptom does not show, the outcome has no verdict.
func (x *execution) triage(ctx context.Context) error {
	effort := x.setup.Effort
	effort.Confirm, effort.Budget = 0, max(effort.Budget, x.job.Budget)
	best, err := x.findAgain(ctx, effort)
	if best == nil || err != nil {
		return err
	}
	f := best.result.Findings[x.sought(best.result)]
	// Seek stops at the first finding with the title, which might be the one at a milder level.
	milder := func(g explore.Finding) bool { return g.SameTitle(f.Symptom) && g.Level != f.Level }
	if !slices.ContainsFunc(best.result.Findings, milder) {
		effort.Seek = f.Title()
	}
	if f.State != nil && len(f.State.Lost()) == 0 {
		effort.Budget = 0
	}
	search, cancel := beforeClosing(ctx)
	defer cancel()
	err = x.outcome.Rate.measure(x.recordings(), x.recorder(search, best.Input, effort, best))
	if err == nil && x.job.Task == Triage && best.Variant != (Variant{}) {
		plain := Input{Base: best.Base, Text: best.Text}
		_, err = within(x.outcome.Rate.tries(), x.recorder(search, plain, effort, best))
	}
	if err != nil && search.Err() == nil {
		return err
	}
	return x.on(ctx, best.Input, func(p *prepared) error {
		smallest := []candidate{*best}
		if x.job.Task == Triage {
			smallest = x.minimise(search, p, *best, effort)
		}
		return x.keepSmallest(ctx, p, smallest, best.Input, effort)
	})
}

// beforeClosing returns a context that ends closingTime before the deadline of ctx, if that has one.
func beforeClosing(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-closingTime))
	}
	return context.WithCancel(ctx)
}

// recordings is how often a workload is recorded at most. A hang gets few, since each costs the timeout.
func (x *execution) recordings() int {
	if x.job.Proven && x.job.Sought.Kind != verifier.Hang {
		return manyRecordings
	}
	return fewRecordings
}

// keepSmallest keeps the last of some candidates whose finding is confirmed, or else the first, and puts its rate
// in the outcome. On entry, the outcome has the rate of start, the input that the search began with.
func (x *execution) keepSmallest(ctx context.Context, p *prepared, smallest []candidate, start Input,
	effort engine.Effort) error {
	for i, c := range slices.Backward(smallest) {
		var err error
		rate := x.outcome.Rate
		if c.Input != start {
			rate, err = x.rateOf(ctx, p, &c, effort)
		} else if c.Base != "" { // the base image of its result is gone
			c.result = nil
			_, err = within(rate.tries(), func() (bool, error) { return x.shows(ctx, p, &c, effort) })
		}
		if err != nil || c.result == nil {
			return err
		}
		result, err := x.confirm(ctx, p, c, rate, effort)
		if err != nil && !usage.Is(err) {
			return err
		}
		if err == nil && (stands(result) || i == 0) {
			x.outcome.Rate = rate
			x.describe(p, c.Input, result)
			return x.keep(ctx, p.incoming, result)
		}
	}
	return nil
}

// rateOf measures the rate of a candidate that has shown the title once.
// If time runs out, that of the whole workload stands in.
func (x *execution) rateOf(ctx context.Context, p *prepared, c *candidate, effort engine.Effort) (Rate, error) {
	search, cancel := beforeClosing(ctx)
	defer cancel()
	rate := Rate{Shown: 1, Recordings: 1}
	err := rate.measure(x.recordings(), func() (bool, error) { return x.shows(search, p, c, effort) })
	if err != nil && search.Err() != nil {
		return x.outcome.Rate, nil
	}
	return rate, err
}

// confirm returns a candidate's result with the sought finding alone, and its reruns done.
func (x *execution) confirm(ctx context.Context, p *prepared, c candidate, rate Rate,
	effort engine.Effort) (*engine.Result, error) {
	// The reruns of a finding that needs no crash are recordings, which only Run makes.
	if c.result.Findings[x.sought(c.result)].State == nil {
		effort.Confirm = x.setup.Effort.Confirm
		if _, err := within(rate.tries(), func() (bool, error) { return x.shows(ctx, p, &c, effort) }); err != nil {
			return nil, err
		}
	}
	return x.confirmOne(ctx, p, c.result, x.sought(c.result))
}

func (x *execution) sought(result *engine.Result) int {
	return slices.IndexFunc(result.Findings, func(f explore.Finding) bool {
		return symptomOf(f).Covers(x.job.Sought)
	})
}

func symptomOf(f explore.Finding) Symptom { return Symptom{f.Level, f.Kind(), f.Title()} }

// findAgain records the job's workload until it shows the title, if it can without the base image.
// It counts in the outcome's Rate.
func (x *execution) findAgain(ctx context.Context, effort engine.Effort) (best *candidate, err error) {
	var other *candidate // with findings of other titles
	rate := &x.outcome.Rate
	for best == nil && rate.Recordings < x.recordings() {
		rate.Recordings++
		flat, err := x.look(ctx, x.flatten(x.job.Input), effort)
		if err != nil {
			return nil, err
		}
		if len(flat.result.Findings) > 0 {
			other = flat
		}
		if x.sought(flat.result) >= 0 {
			best = flat
		} else if x.job.Base != "" {
			if best, err = x.lookOnBase(ctx, flat, effort); err != nil {
				return nil, err
			}
		}
	}
	if best == nil && other != nil && x.job.Task == Recheck {
		best, x.job.Sought = other, symptomOf(other.result.Findings[0])
		rate.Recordings = 1
	}
	if best != nil {
		rate.Shown = 1
	}
	return best, nil
}

// lookOnBase runs the job's input on its base image, after the flattened input has not shown the title.
// It returns nil if that does not show it either.
func (x *execution) lookOnBase(ctx context.Context, flat *candidate, effort engine.Effort) (*candidate, error) {
	c, err := x.look(ctx, x.job.Input, effort)
	if err != nil || x.sought(c.result) < 0 {
		return nil, err
	}
	// With the base's history in view, the oracle may give the same damage another title.
	if symptom, ok := sameDamage(c.result.Findings[x.sought(c.result)], flat.result); ok {
		x.job.Sought = symptom
		return flat, nil
	}
	return c, nil
}

// sameDamage looks in a result for a finding with the path and the level of f.
func sameDamage(f explore.Finding, in *engine.Result) (Symptom, bool) {
	for _, g := range in.Findings {
		if f.Path != "" && g.Path == f.Path && g.Level == f.Level {
			return symptomOf(g), true
		}
	}
	return Symptom{}, false
}

// look runs an input once. One that is refused has no findings.
func (x *execution) look(ctx context.Context, in Input, effort engine.Effort) (*candidate, error) {
	result := &engine.Result{}
	err := x.on(ctx, in, func(p *prepared) (err error) {
		result, err = x.run(ctx, p, in, effort)
		return err
	})
	if usage.Is(err) || errors.Is(err, target.ErrBadBase) {
		return &candidate{in, &engine.Result{}}, nil
	}
	return &candidate{in, result}, err
}

// recorder returns a recorder for an input. Each recording that shows the title becomes best.
func (x *execution) recorder(ctx context.Context, in Input, effort engine.Effort, best *candidate) recorder {
	return func() (bool, error) {
		c, err := x.look(ctx, in, effort)
		if err != nil || x.sought(c.result) < 0 {
			return false, err
		}
		*best = *c
		return true, nil
	}
}

// shows records a candidate's workload on a target. If that shows the title, it becomes the candidate's result.
func (x *execution) shows(ctx context.Context, p *prepared, c *candidate, effort engine.Effort) (bool, error) {
	result, err := x.run(ctx, p, c.Input, effort)
	if usage.Is(err) {
		return false, nil
	}
	if err != nil || x.sought(result) < 0 {
		return false, err
	}
	c.result = result
	return true, nil
}

// minimise returns the smallest workloads that have shown the title, the smallest last.
// Whatever ends the search early, those are still worth confirming.
func (x *execution) minimise(ctx context.Context, p *prepared, start candidate, effort engine.Effort) []candidate {
	tries, limit := x.outcome.Rate.tries(), minimiseTime
	if tries > 1 {
		limit = raceTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	smallest := []candidate{start}
	try := func(ctx context.Context, w *workload.Workload) (bool, error) {
		c := candidate{Input: Input{Variant: start.Variant, Base: start.Base, Text: w.String()}}
		shown, err := within(tries, func() (bool, error) { return x.shows(ctx, p, &c, effort) })
		if shown {
			smallest = append(smallest[max(len(smallest)-fallbacks+1, 0):], c)
		}
		return shown, err
	}
	_, err := minimiser.Minimise(ctx, start.result.Workload, x.Spec.Ioctls(), try)
	x.outcome.CutShort = err != nil
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		x.log.Warnf("%q may not be minimal: %v", x.job.Sought.Title, err)
	}
	return smallest
}

// flatten makes the operations of an input's base image the start of its workload.
func (x *execution) flatten(in Input) Input {
	base, err := x.parse(in.Base)
	if err != nil { // an empty text does not parse
		return in
	}
	return Input{Variant: in.Variant, Text: Unmounted(base.Ops).String() + in.Text}
}

// Unmounted returns ops, then the closing of each handle that they leave open, then a remount.
func Unmounted(ops []workload.Op) *workload.Workload {
	open := map[workload.Handle]bool{}
	for _, op := range ops {
		switch op.Effect().Handle {
		case workload.OpensHandle:
			open[op.Handle] = true
		case workload.ClosesHandle:
			delete(open, op.Handle)
		}
	}
	w := &workload.Workload{Ops: slices.Clone(ops)}
	for _, handle := range slices.Sorted(maps.Keys(open)) {
		w.Ops = append(w.Ops, workload.Op{Verb: workload.Close, Handle: handle, MayFail: true})
	}
	w.Ops = append(w.Ops, workload.Op{Verb: workload.Remount})
	return w
}
