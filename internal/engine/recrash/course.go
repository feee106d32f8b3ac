package recrash

import (
	"context"
	"math/big"
	"slices"
	"syscall"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// budgetPerCut is how much of the budget buys one more run of what follows a crash line.
const budgetPerCut = 25

// Course takes one workload through its parts, depth first. It serves one call of Run or Verify.
type Course struct {
	Pool      *pool.Pool
	Guests    *driver.Guests
	Effort    explore.Effort
	Histories history.Source
	// Screen is nil for the deep check.
	Screen func(*driver.Guests, screen.Subject) (explore.Exploration, error)

	result Outcome
	spare  int  // cuts that may be continued beyond the essential ones
	failed bool // the file system has failed with no further crash
}

// Run records each part, finds its history and tries its crash states.
// With an error, the outcome still has the findings up to there.
func (c *Course) Run(ctx context.Context, t *target.Target, w *workload.Workload) (Outcome, error) {
	c.result, c.spare = newOutcome(), c.Effort.Budget/budgetPerCut
	c.result.Exhaustive, c.result.Unfinished = true, true
	part, err := firstPart(ctx, c.Pool, t, w)
	if err == nil {
		err = c.follow(ctx, part)
	}
	c.result.Exhaustive = c.result.Exhaustive && c.result.Recording != nil
	return c.result, err
}

// Verify has the full oracle judge the suspects of a Run with a Screen. Each must have a crash state.
func (c *Course) Verify(ctx context.Context, screened Outcome) (_ Outcome, err error) {
	c.result = newOutcome()
	r := &c.result
	r.Recording, r.Space, r.Recoveries = screened.Recording, screened.Space, screened.Recoveries
	r.Crashes, r.Unfinished = screened.Crashes, screened.Unfinished
	judged := map[*Part]*Part{}
	for _, f := range screened.Findings {
		part := screened.PartOf(f)
		if judged[part] == nil {
			judged[part], err = c.rerun(ctx, part)
		}
		if err != nil || c.over() {
			break
		}
		subject := judged[part].subjectOf(f)
		subject.Known = r.Findings
		x, err := screen.Rejudge(ctx, c.Guests, subject, c.Effort, []explore.Finding{f})
		if c.add(judged[part], x); err != nil {
			return c.result, err
		}
	}
	return c.result, err
}

func (c *Course) over() bool { return c.failed || c.result.Stopped() }

// follow tries a part, and then what comes after each of its cuts.
func (c *Course) follow(ctx context.Context, part *Part) (err error) {
	before := len(c.result.Findings)
	if c.Screen == nil {
		part, err = c.runPart(ctx, part)
	} else {
		part, err = c.screenPart(ctx, part)
	}
	c.result.Crashes.addRun(part)
	c.noteEndings(part, len(c.result.Findings) > before)
	if part.isLast() && !c.failed {
		c.result.Unfinished = false
	}
	if err != nil || part.isLast() || c.over() {
		return err
	}
	cuts, err := c.choose(ctx, part)
	for _, cut := range cuts {
		if err != nil || c.over() {
			break
		}
		var next *Part
		if next, err = part.next(ctx, c.Guests, cut); err == nil {
			err = c.follow(ctx, next)
		}
	}
	return err
}

// runPart is the deep check of a part. It returns the part with as much as it has found out.
func (c *Course) runPart(ctx context.Context, part *Part) (*Part, error) {
	script := record.Workload(part.Workload)
	recording, findings, err := record.Record(ctx, c.Guests, part.Target, script)
	if err != nil {
		return part, err
	}
	if len(findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, findings, record.Trial(part.Target, script))
	}
	part, err = c.rerun(ctx, part.recorded(recording))
	if err != nil || c.failed {
		return part, err
	}
	for _, subject := range part.subjects() {
		var x explore.Exploration
		if subject.Known = c.result.Findings; subject.Target.Profile.OnlySynced {
			x, err = explore.Only(ctx, c.Guests, subject, c.Effort, syncPositions(subject))
		} else {
			x, err = explore.Explore(ctx, c.Guests, subject, c.Effort)
		}
		if err == nil {
			x, err = explore.Confirm(ctx, c.Guests, subject, c.Effort, x)
		}
		if c.add(part, x); err != nil || c.over() {
			break
		}
	}
	return part, err
}

// rerun gives a recorded part its history, unless the rerun has findings of its own.
func (c *Course) rerun(ctx context.Context, part *Part) (*Part, error) {
	found, err := c.Histories.Find(ctx, c.Guests, part.Target, part.Workload)
	if c.result.Resumed += found.Resumed; err != nil {
		return part, err
	}
	if len(found.Findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, found.Findings, history.Trial(part.Target, part.Workload))
	}
	if err := found.CheckAgreement(part.Workload, part.Recording); err != nil {
		return part, err
	}
	part = part.withHistory(found.History)
	return part, part.checkOptions(ctx, c.Pool)
}

// screenPart is the cheap form of runPart.
func (c *Course) screenPart(ctx context.Context, part *Part) (*Part, error) {
	recording, watched, findings, err := history.Live(ctx, c.Guests, part.Target, part.Workload)
	if err != nil {
		return part, err
	}
	if recording != nil {
		part = part.recorded(recording)
	}
	if len(findings) > 0 {
		return part, c.addWithoutCrash(ctx, part, findings, nil)
	}
	part = part.withHistory(watched.History)
	if err := part.checkOptions(ctx, c.Pool); err != nil {
		return part, err
	}
	whole := part.asOne()
	x, err := c.Screen(c.Guests, screen.Subject{Target: whole.Target, Ops: part.Workload.Ops,
		Recording: whole.Recording, Watched: watched, Own: whole.Judge})
	c.add(part, x)
	return part, err
}

// choose returns the cuts at the crash line that follows a part.
func (c *Course) choose(ctx context.Context, part *Part) ([]Cut, error) {
	subjects := part.subjects()
	subject := subjects[len(subjects)-1]
	subject.Known = c.result.Findings
	take := func(all Candidates) []statex.State {
		switch {
		case c.Screen == nil:
			states := all.take(c.spare)
			c.spare -= len(states) - len(all.Essential)
			return states
		case c.Effort.Seek == "": // either will do, and the length of a log is as good as a coin
			return all.Essential[len(subject.Recording.Log)%len(all.Essential):][:1]
		}
		return all.Essential
	}
	chosen, err := chooseCuts(ctx, c.Guests, subject, c.Effort, c.Screen == nil, take)
	if err == nil && c.Screen == nil {
		chosen.Exploration, err = explore.Confirm(ctx, c.Guests, subject, c.Effort, chosen.Exploration)
	}
	c.result.Crashes.addChoice(part, chosen)
	// These states are among those of the part, which are counted.
	chosen.States, chosen.Decided, chosen.Exhaustive = new(big.Int), new(big.Int), true
	c.add(part, chosen.Exploration)
	return chosen.Cuts, err
}

// addWithoutCrash ends the course with findings that need no further crash. A screen has no trial to repeat.
func (c *Course) addWithoutCrash(ctx context.Context, part *Part, findings []verifier.Finding,
	again driver.Trial) error {
	var runs [][]verifier.Finding
	var err error
	if again != nil {
		t := part.Target
		runs, err = c.Guests.Shaped(t.Shape).Repeat(ctx, t.Profile, c.Effort.Confirm, c.Effort.Workers, again)
	}
	var x explore.Exploration
	for _, f := range findings {
		counted := explore.Finding{Finding: f}
		if err == nil {
			counted.CountReruns(runs)
		}
		x.Findings = append(x.Findings, counted)
	}
	c.failed = true
	c.add(part, x)
	return err
}

// add takes an exploration of a part into the result, which keeps the recording and the space of the first.
func (c *Course) add(part *Part, x explore.Exploration) {
	r, findings := &c.result, x.Findings
	if r.Recording == nil {
		r.Recording, r.Space = x.Recording, x.Space
	}
	x.Findings = nil
	if x.States != nil {
		r.Exploration = explore.Join(r.Exploration, x)
	}
	for _, f := range findings {
		if f.State == nil {
			f.Finding = part.reword(f.Finding)
		}
		if explore.Index(r.Findings, f.Finding) < 0 {
			r.Findings, r.origins[f.Symptom] = append(r.Findings, f), origin{part, x.Space}
			r.StoppedBySeek = r.StoppedBySeek || f.Title() == c.Effort.Seek
		}
	}
	explore.SortByLevel(r.Findings)
	if over := len(r.Findings) - explore.MaxFindings; over > 0 && !r.StoppedBySeek {
		r.Findings, r.Omitted = r.Findings[:explore.MaxFindings], r.Omitted+over
	}
}

// noteEndings gives the result's recording a span for each operation, which says how that ended: in the first run
// that came to it, or in a later one that has had a finding. One that no run has come to counts as cancelled.
func (c *Course) noteEndings(part *Part, telling bool) {
	r := &c.result
	if r.Recording == nil || part.Recording == nil {
		return
	}
	noted, end := *r.Recording, len(r.Recording.Log)-1
	unreached := []record.Span{{Start: end, End: end, Errno: syscall.ECANCELED}}
	noted.Spans = slices.Concat(noted.Spans, slices.Repeat(unreached, len(part.whole.Ops)-len(noted.Spans)))
	for i, span := range part.Recording.Spans {
		if telling || noted.Spans[i] == unreached[0] {
			noted.Spans[i].Errno = span.Errno
		}
	}
	r.Recording = &noted
}
