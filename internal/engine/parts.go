package engine

import (
	"context"
	"math/big"
	"slices"
	"syscall"
	"time"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/recrash"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// This file is Run, Screen and Verify for a workload with crash lines or other mount options. See package recrash.

// budgetPerCut is how much of the budget buys one more run of what follows a crash line.
const budgetPerCut = 25

// An origin is where a finding has shown.
type origin struct {
	part  *recrash.Part
	space *statex.Space
}

// confirm is Pursue for the one finding of a result. The part has its history already.
func (o origin) confirm(ctx context.Context, guests *driver.Guests, effort Effort, r *Result) error {
	x, err := explore.Confirm(ctx, guests, o.part.SubjectOf(r.Findings[0]), effort.Effort,
		explore.Exploration{Space: o.space, Findings: r.Findings})
	r.Findings, r.Hits = x.Findings, guests.Hits()
	return err
}

// A course takes a workload through its parts, depth first.
type course struct {
	pool   *pool.Pool
	guests *driver.Guests
	effort Effort
	result *Result
	// screen is nil for the deep check.
	screen func(*driver.Guests, screen.Subject) (explore.Exploration, error)

	spare  int  // cuts that may be continued beyond the essential ones
	failed bool // the file system has failed with no further crash
}

func inParts(ctx context.Context, p *pool.Pool, t *target.Target, w *workload.Workload, effort Effort,
	try func(*driver.Guests, screen.Subject) (explore.Exploration, error)) (*Result, error) {
	began, c := time.Now(), newCourse(p, w, effort)
	c.screen = try
	first, err := recrash.First(ctx, p, t, w)
	if err == nil {
		err = c.follow(ctx, first)
	}
	c.result.Exhaustive = c.result.Exhaustive && c.result.Recording != nil
	c.result.Finish(c.guests, began, err)
	return c.result, err
}

func newCourse(p *pool.Pool, w *workload.Workload, effort Effort) *course {
	c := &course{pool: p, guests: driver.ForJob(p), effort: effort, result: NewResult(w, effort),
		spare: effort.Budget / budgetPerCut}
	c.result.Exhaustive, c.result.Unfinished, c.result.origins = true, true, map[verifier.Symptom]origin{}
	return c
}

func (c *course) over() bool { return c.failed || c.result.Stopped() }

// follow tries a part, and then what comes after each of its cuts.
func (c *course) follow(ctx context.Context, part *recrash.Part) (err error) {
	before := len(c.result.Findings)
	if c.screen == nil {
		part, err = c.runPart(ctx, part)
	} else {
		part, err = c.screenPart(ctx, part)
	}
	c.result.Crashes.AddRun(part)
	c.noteEndings(part, len(c.result.Findings) > before)
	if part.IsLast() && !c.failed {
		c.result.Unfinished = false
	}
	if err != nil || part.IsLast() || c.over() {
		return err
	}
	cuts, err := c.choose(ctx, part)
	for _, cut := range cuts {
		if err != nil || c.over() {
			break
		}
		var next *recrash.Part
		if next, err = part.Next(ctx, c.guests, cut); err == nil {
			err = c.follow(ctx, next)
		}
	}
	return err
}

// runPart is the deep check of a part. It returns the part with as much as it has found out.
func (c *course) runPart(ctx context.Context, part *recrash.Part) (*recrash.Part, error) {
	script := record.Workload(part.Workload)
	recording, findings, err := record.Record(ctx, c.guests, part.Target, script)
	if err != nil {
		return part, err
	}
	if len(findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, findings, record.Trial(part.Target, script))
	}
	part, err = c.rerun(ctx, part.Recorded(recording))
	if err != nil || c.failed {
		return part, err
	}
	for _, subject := range part.Subjects() {
		var own Result
		subject.Known = c.result.Findings
		err = own.explore(ctx, c.guests, subject, c.effort, recrash.SyncPositions(subject))
		if c.add(part, own.Exploration); err != nil || c.over() {
			break
		}
	}
	return part, err
}

// rerun gives a recorded part its history, unless the rerun has findings of its own.
func (c *course) rerun(ctx context.Context, part *recrash.Part) (*recrash.Part, error) {
	found, err := c.effort.Histories.Find(ctx, c.guests, part.Target, part.Workload)
	if c.result.Resumed += found.Resumed; err != nil {
		return part, err
	}
	if len(found.Findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, found.Findings, history.Trial(part.Target, part.Workload))
	}
	if err := checkAgreement(part.Workload, part.Recording, found); err != nil {
		return part, err
	}
	part = part.WithHistory(found.History)
	return part, part.CheckOptions(ctx, c.pool)
}

// screenPart is the cheap form of runPart.
func (c *course) screenPart(ctx context.Context, part *recrash.Part) (*recrash.Part, error) {
	recording, watched, findings, err := history.Live(ctx, c.guests, part.Target, part.Workload)
	if err != nil {
		return part, err
	}
	if recording != nil {
		part = part.Recorded(recording)
	}
	if len(findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, findings, nil)
	}
	part = part.WithHistory(watched.History)
	if err := part.CheckOptions(ctx, c.pool); err != nil {
		return part, err
	}
	whole := part.Whole()
	x, err := c.screen(c.guests, screen.Subject{Target: whole.Target, Ops: part.Workload.Ops,
		Recording: whole.Recording, Watched: watched, Own: whole.Judge})
	c.add(part, x)
	return part, err
}

// choose returns the cuts at the crash line that follows a part.
func (c *course) choose(ctx context.Context, part *recrash.Part) ([]recrash.Cut, error) {
	subjects := part.Subjects()
	subject := subjects[len(subjects)-1]
	subject.Known = c.result.Findings
	take := func(all recrash.Candidates) []statex.State {
		switch {
		case c.screen == nil:
			states := all.Take(c.spare)
			c.spare -= len(states) - len(all.Essential)
			return states
		case c.effort.Seek == "": // either will do, and the length of a log is as good as a coin
			return all.Essential[len(subject.Recording.Log)%len(all.Essential):][:1]
		}
		return all.Essential
	}
	choice, err := recrash.Choose(ctx, c.guests, subject, c.effort.Effort, c.screen == nil, take)
	if err == nil && c.screen == nil {
		choice.Exploration, err = explore.Confirm(ctx, c.guests, subject, c.effort.Effort, choice.Exploration)
	}
	c.result.Crashes.AddChoice(part, choice)
	// These states are among those of the part, which are counted.
	choice.States, choice.Decided, choice.Exhaustive = new(big.Int), new(big.Int), true
	c.add(part, choice.Exploration)
	return choice.Cuts, err
}

// addWithoutCrash ends the course with findings that need no further crash. A screen has no trial to repeat.
func (c *course) addWithoutCrash(ctx context.Context, part *recrash.Part, findings []verifier.Finding,
	again driver.Trial) error {
	own, effort := NewResult(part.Workload, c.effort), c.effort
	if again == nil {
		effort.Confirm = 0
	}
	err := own.AddWithoutCrash(ctx, c.guests, part.Target, effort, findings, again)
	own.Exhaustive, c.failed = true, true
	c.add(part, own.Exploration)
	return err
}

// add takes an exploration of a part into the result, which keeps the recording and the space of the first.
func (c *course) add(part *recrash.Part, x explore.Exploration) {
	r, findings := c.result, x.Findings
	if r.Recording == nil {
		r.Recording, r.Space = x.Recording, x.Space
	}
	x.Findings = nil
	if x.States != nil {
		r.Exploration = explore.Join(r.Exploration, x)
	}
	for _, f := range findings {
		if f.State == nil {
			f.Finding = part.Reword(f.Finding)
		}
		if explore.Index(r.Findings, f.Finding) < 0 {
			r.add(f)
			r.origins[f.Symptom] = origin{part, x.Space}
			r.StoppedBySeek = r.StoppedBySeek || f.Title() == c.effort.Seek
		}
	}
	explore.SortByLevel(r.Findings)
}

// noteEndings gives the result's recording a span for each operation, which says how that ended: in the first run
// that came to it, or in a later one that has had a finding. One that no run has come to counts as cancelled.
func (c *course) noteEndings(part *recrash.Part, telling bool) {
	r := c.result
	if r.Recording == nil || part.Recording == nil {
		return
	}
	noted, end := *r.Recording, len(r.Recording.Log)-1
	unreached := []record.Span{{Start: end, End: end, Errno: syscall.ECANCELED}}
	noted.Spans = slices.Concat(noted.Spans, slices.Repeat(unreached, len(r.Workload.Ops)-len(noted.Spans)))
	for i, span := range part.Recording.Spans {
		if telling || noted.Spans[i] == unreached[0] {
			noted.Spans[i].Errno = span.Errno
		}
	}
	r.Recording = &noted
}

// verifyParts is verify for the suspects of screenPart.
func verifyParts(ctx context.Context, p *pool.Pool, screened *Result, effort Effort) (*Result, error) {
	began, c := time.Now(), newCourse(p, screened.Workload, effort)
	r := c.result
	r.Recording, r.Space, r.Crashes, r.Recoveries = screened.Recording, screened.Space, screened.Crashes, screened.Recoveries
	r.Exhaustive, r.Unfinished = false, screened.Unfinished
	judged := map[*recrash.Part]*recrash.Part{}
	var err error
	for _, f := range screened.Findings {
		part := screened.origins[f.Symptom].part
		if judged[part] == nil {
			judged[part], err = c.rerun(ctx, part)
		}
		if err != nil || c.over() {
			break
		}
		subject := judged[part].SubjectOf(f)
		subject.Known = r.Findings
		var x explore.Exploration
		if x, err = rejudge(ctx, c.guests, subject, effort, []explore.Finding{f}); err != nil {
			break
		}
		c.add(judged[part], x)
	}
	r.Finish(c.guests, began, err)
	return r, err
}

// within makes r the result of the part in which a finding has shown. Its workload ends with the finding's
// recording. An operation after a crash line gets a "?" unless it is known to have succeeded.
func (r *Result) within(part *recrash.Part, f explore.Finding) {
	end := part.End()
	if r.Part, r.Recording = part, part.Recording; f.Recording != nil {
		r.Recording, end = f.Recording, len(f.Recording.Spans)
	}
	r.Workload = &workload.Workload{Name: r.Workload.Name, Ops: slices.Clone(r.Workload.Ops[:end])}
	for i := 0; len(part.Cuts) > 0 && i < end; i++ {
		op := &r.Workload.Ops[i]
		failed := r.Recording == nil || !r.Recording.Succeeded(i)
		op.MayFail = op.MayFail || failed && i > part.Cuts[0].Index && !op.StartsAnew()
	}
}

// Cuts returns the power failures at the crash lines before the finding that a result of Of is about.
func (r *Result) Cuts() []recrash.Cut {
	if r.Part == nil {
		return nil
	}
	return r.Part.Cuts
}
