package pipeline

import (
	"context"
	"errors"
	"fmt"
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
	// Amplified says that the Result's recording is the one with a sync after each open and truncation.
	Amplified bool
	// Runs counts the recordings that were explored. The Result's numbers of states and recoveries are their sums.
	Runs int
	// Notes say what limits the verdict.
	Notes []string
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
// It explores a plain run and then, unless that has a finding, an amplified one.
func (s *Session) RunProgram(ctx context.Context, p app.Program, workers int, progress func(statex.Progress)) (*Result, error) {
	began, whole := time.Now(), *s
	// Both ways of judging look at all files together, so each combination of data blocks needs a recovery.
	profile := *s.plan.Profile
	profile.PlainData, whole.plan.Profile = false, &profile
	whole.stalls = &stallList{}
	t := &programTest{Session: &whole, program: p, workers: workers, progress: progress, notes: caveats(s.config.Profile)}
	result, err := t.run(ctx)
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
	// Reading files can make a file system write sooner. So the expected trees come from the run that is disturbed anyway.
	amplified := &tracing{amplify: true, observe: t.program.Check == ""}
	if result, err := t.trace(ctx, amplified); result != nil {
		return result, err
	}
	plain := amplified
	if amplified.injected > 0 {
		plain = &tracing{}
		if result, err := t.trace(ctx, plain); result != nil {
			return result, err
		}
		if plain.oracle = amplified.oracle; plain.last != amplified.last {
			t.notes = append(t.notes, "the program writes other bytes each time, so its files were read during each run")
			plain = &tracing{observe: true}
			if result, err := t.trace(ctx, plain); result != nil {
				return result, err
			}
		}
	}
	if err := t.checkBefore(ctx); err != nil {
		return t.newResult(), err
	}
	first, err := t.explore(ctx, plain)
	// Borrowed trees prove no loss in a run that went another way.
	if err == nil && !plain.observe && slices.ContainsFunc(first.Findings, func(f Finding) bool { return f.Missing > 0 }) &&
		!slices.Equal(plain.ownCalls(), amplified.ownCalls()) {
		t.notes = append(t.notes, "the program makes other calls each time, so the plain run was repeated, and its files were read meanwhile")
		plain = &tracing{observe: true}
		if result, err := t.trace(ctx, plain); result != nil {
			return result, err
		}
		first, err = t.explore(ctx, plain)
	}
	if err != nil || t.settled(first) || plain == amplified {
		return first, err
	}
	second, err := t.explore(ctx, amplified)
	if second.Program.Amplified = true; len(second.Findings) > 0 {
		first, second = second, first
	}
	first.include(second)
	return first, err
}

// settled says whether a run has found enough to spare the next.
func (t *programTest) settled(r *Result) bool {
	if t.seek != "" {
		return r.StoppedBySeek || r.StoppedByHang
	}
	return r.Failed()
}

func (t *programTest) newResult() *Result {
	return &Result{Workload: &workload.Workload{Name: t.program.Name()}, Program: &ProgramRun{Program: t.program, Notes: t.notes},
		Budget: t.config.Budget, Lose: t.config.Lose, Progress: statex.Progress{States: new(big.Int), Decided: new(big.Int)}}
}

// trace records one run. It returns a result only if the test ends there.
func (t *programTest) trace(ctx context.Context, run *tracing) (*Result, error) {
	again := func(ctx context.Context, lend lender) ([]verifier.Finding, error) {
		_, findings, err := t.record(ctx, lend, t.script(&tracing{amplify: run.amplify}))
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
	result := t.newResult()
	result.Recording, result.Program.Runs = run.recording, 1
	if when, blind := run.oracle.Blind(); blind {
		result.Program.Notes = append(slices.Clone(t.notes), fmt.Sprintf(
			"no loss can show: zeros aside, the files have under %d bytes %s, and every state has those; use --setup or --check", app.Threshold, when))
	}
	x := &exploration{Session: t.Session, result: result, progress: t.progress, inspect: t.check}
	if t.program.Check == "" {
		x.inspect = run.align
	}
	if !t.config.NoPrune {
		x.memos = map[int]*verifier.Memo{0: {}}
		for _, length := range run.recording.printedBy {
			x.memos[length] = &verifier.Memo{}
		}
	}
	return result, x.run(ctx, t.workers)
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
