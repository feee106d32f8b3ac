package pipeline

import (
	"context"
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// ProgramRun is what a Result has for a real program. Its Workload then has only a name.
type ProgramRun struct {
	app.Program
	// Amplified says that the Result's recording is the one in which powercut has made syncs of its own.
	Amplified bool
	// Runs counts the recordings that were explored. The Result's numbers of states and recoveries are their sums.
	Runs int
	// Notes say what limits the verdict.
	Notes []string
	// Unjudged lists the files that are updated in place between syncs, which only a check can judge.
	Unjudged []string
	// Unsure is nil unless the check, given other output, read blocks that pruning had not counted.
	// It counts the states of such classes, which are not among the decided ones.
	Unsure *big.Int
}

// SetUp returns s with the base image that a program's Setup and a clean unmount leave. The caller closes its Base.
func (s *Session) SetUp(ctx context.Context, p app.Program) (*Session, error) {
	return s.after(ctx, func(g *guest) error {
		end, err := g.complete(ctx, s.shellCommand(p, p.Setup))
		if err == nil && end.failed() {
			err = InputError{end.explain("--setup", "", p, p.Setup)}
		}
		return err
	})
}

// RunProgram is Run for a real program, in a session with Config.Programs. Setup is taken to be in the base image.
// It explores a plain run and then an amplified one.
func (s *Session) RunProgram(ctx context.Context, p app.Program, workers int, progress func(statex.Progress)) (*Result, error) {
	began, whole := time.Now(), *s
	// Both ways of judging look at all files together, so each combination of data blocks needs a recovery.
	profile := *s.plan.Profile
	profile.PlainData, whole.plan.Profile = false, &profile
	whole.stalls = &stallList{}
	t := &programTest{Session: &whole, program: p, workers: workers, progress: progress, notes: caveats(s.config.Profile)}
	run := t.run
	if p.Oracle == app.ByC3 {
		run = t.runC3
	}
	result, err := run(ctx)
	whole.stalls.addTo(result)
	result.Exhaustive, result.Took = result.Exhaustive && err == nil, time.Since(began)
	return result, err
}

// caveats names what a spec knows that can make a careful program lose data.
func caveats(p *specs.Profile) (notes []string) {
	if _, promised := p.Promises[specs.SyncKeepsAll]; !promised {
		notes = append(notes, "as it is mounted, "+p.Name+" does not promise that a sync keeps anything, so a loss need not be the program's fault")
	}
	if p.UnflushedSync != "" {
		notes = append(notes, "on "+p.Name+", "+verifier.UnflushedSync+", so a loss need not be the program's fault")
	}
	return notes
}

// A programTest is one call of RunProgram.
type programTest struct {
	*Session
	program  app.Program
	workers  int
	progress func(statex.Progress)
	notes    []string
}

func (t *programTest) run(ctx context.Context) (*Result, error) {
	plain, amplified := &tracing{}, &tracing{mode: mode{amplify: true}}
	if result, err := t.trace(ctx, plain); result != nil {
		return result, err
	}
	if err := t.checkBefore(ctx); err != nil {
		return t.newResult(), err
	}
	result, err := t.explore(ctx, plain)
	if err == nil && plain.exposures > 0 && !result.stopped() {
		var second *Result
		if second, err = t.trace(ctx, amplified); second == nil {
			second, err = t.exploreBeyond(ctx, amplified, result.Findings)
		}
		result = result.with(second)
	}
	if err != nil {
		return result, err
	}
	return result, t.advise(ctx, result)
}

// stopped says whether exploring has ended early, for a reason that holds for another run too.
func (r *Result) stopped() bool { return r.StoppedBySeek || r.StoppedByHang || r.StoppedByCheck }

func (t *programTest) newResult() *Result {
	return &Result{Workload: &workload.Workload{Name: t.program.Name()}, Program: &ProgramRun{Program: t.program, Notes: t.notes},
		Budget: t.config.Budget, Lose: t.config.Lose, Progress: statex.Progress{States: new(big.Int), Decided: new(big.Int)}}
}

// trace records one run. It returns a result only if the test ends there.
func (t *programTest) trace(ctx context.Context, run *tracing) (*Result, error) {
	again := func(ctx context.Context, lend lender) ([]verifier.Finding, error) {
		_, findings, err := t.record(ctx, lend, t.script(&tracing{mode: mode{amplify: run.amplify}}))
		return findings, err
	}
	findings, err := t.unlessStalled(ctx, func(ctx context.Context, lend lender) (findings []verifier.Finding, err error) {
		run.recording, findings, err = t.record(ctx, lend, t.script(run))
		return findings, err
	})
	result := t.newResult()
	switch {
	case err != nil:
		return result, err
	case len(findings) > 0:
		result.Program.Amplified = run.amplify
		return result, t.confirmWithoutCrash(ctx, result, findings, t.workers, again)
	case !run.changed || run.recording.Count(statex.Write) == 0:
		return result, InputError{errors.New(t.program.Name() + " writes nothing to the disk, so a power failure has nothing to harm. " +
			"The disk is its working folder: name its files by relative paths")}
	}
	return nil, nil
}

func (t *programTest) explore(ctx context.Context, run *tracing) (*Result, error) {
	return t.exploreBeyond(ctx, run, nil)
}

// exploreBeyond leaves out what is known from another run.
func (t *programTest) exploreBeyond(ctx context.Context, run *tracing, known []Finding) (*Result, error) {
	result := t.newResult()
	result.Recording, result.Program.Runs, result.Program.Amplified = run.recording, 1, run.amplify && run.exposures > 0
	x := &exploration{Session: t.Session, result: result, progress: t.progress, known: known}
	switch {
	case t.program.Check != "":
		x.inspect = t.check
	case t.program.Oracle == app.ByC3:
		x.inspect = run.judgeBytes
	default:
		x.inspect, result.Program.Unjudged = run.judgeFiles, run.history.Unjudged()
	}
	if !t.config.NoPrune {
		x.memos = map[int]*verifier.Memo{0: {}}
		for _, length := range run.recording.printedBy {
			x.memos[length] = &verifier.Memo{}
		}
	}
	err := x.run(ctx, t.workers)
	for i := range result.Findings {
		result.Findings[i].Program = &ProgramFinding{run: run}
	}
	return result, err
}

// Of returns r with the recording that shows f, which for a program is one of two.
func (r *Result) Of(f Finding) *Result {
	if f.Program == nil {
		return r
	}
	other, program, run := *r, *r.Program, f.Program.run
	other.Recording, other.Program, program.Amplified = run.recording, &program, run.amplify && run.exposures > 0
	return &other
}

// with joins the results of two runs of one program. The recording is that of the gravest finding, or else of r.
func (r *Result) with(other *Result) *Result {
	findings := slices.Concat(r.Findings, other.Findings)
	sortByLevel(findings)
	if len(other.Findings) > 0 && titleOf(findings[0].Finding) == titleOf(other.Findings[0].Finding) {
		r, other = other, r
	}
	r.Findings, r.Omitted = findings, r.Omitted+other.Omitted
	r.StoppedByHang, r.StoppedBySeek = r.StoppedByHang || other.StoppedByHang, r.StoppedBySeek || other.StoppedBySeek
	r.StoppedByCheck = r.StoppedByCheck || other.StoppedByCheck
	r.include(other)
	return r
}

// include adds the numbers of another run of the same program.
func (r *Result) include(other *Result) {
	r.Program.Runs += other.Program.Runs
	r.States, r.Decided = new(big.Int).Add(r.States, other.States), new(big.Int).Add(r.Decided, other.Decided)
	r.Program.doubt(other.Program.Unsure)
	r.Exhaustive = r.Exhaustive && other.Exhaustive
	r.Recoveries += other.Recoveries
	r.Recrashes += other.Recrashes
	r.RecrashesLeftOut += other.RecrashesLeftOut
	r.Audited += other.Audited
	r.Disagreements = append(r.Disagreements, other.Disagreements...)
}

// doubt adds states, unless it is nil, to Unsure.
func (p *ProgramRun) doubt(states *big.Int) {
	if p.Unsure == nil {
		p.Unsure = states
	} else if states != nil {
		p.Unsure = new(big.Int).Add(p.Unsure, states)
	}
}
