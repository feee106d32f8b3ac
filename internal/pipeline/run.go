package pipeline

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Result is the verdict on one workload.
type Result struct {
	Workload *workload.Workload
	Program  *ProgramRun // nil for a workload
	// Recording and Space are nil if the file system failed with no crash at all. Findings then says how.
	Recording *Recording
	Space     *statex.Space
	statex.Progress
	// Budget and Lose are the limits that the exploration had.
	Budget, Lose int

	Findings []Finding
	// Omitted counts further titles, past the most that one workload reports.
	Omitted int
	// StoppedByHang says that exploration ended early, since each hang costs the whole timeout.
	StoppedByHang bool
	// StoppedByCheck says that it ended at the first state in which a program's check does not end.
	StoppedByCheck bool
	// StoppedBySeek says that it ended at the title that was sought.
	StoppedBySeek               bool
	Recrashes, RecrashesLeftOut int
	Audited                     int
	Disagreements               []string
	Took                        time.Duration
	// Hits is the code that no earlier workload of the session has run, with Config.Cover.
	Hits []coverage.Hit
	// Resumed counts the operations whose valid states the prefix cache had.
	Resumed int
}

// Finding is a verifier's finding with where it was first seen, and how reliably.
type Finding struct {
	verifier.Finding
	// State is nil for a finding that needs no crash.
	State  *statex.State
	Moment verifier.Moment
	// It showed again in Reproduced of Reruns reruns.
	Reproduced, Reruns int

	// Differences are those of the recovered tree from the one that the workload had at Moment.
	Differences []tree.Difference
	// Good, if not nil, is the latest in-order state up to the cut that was judged clean.
	Good *statex.State
	// Plain is nil unless a plain cut shows it. PlainTried has the times at which one was recovered to find out.
	Plain      *PlainCut
	PlainTried []int
	// Program is nil for a workload, and for what a program shows with no crash.
	Program *ProgramFinding
}

// Flaky says that some rerun did not show it.
func (f Finding) Flaky() bool { return f.Reproduced < f.Reruns }

// Operations returns the text of each of the workload's, or of each of the program's system calls.
func (r *Result) Operations() (texts []string) {
	if r.Program != nil && r.Recording != nil {
		return r.Recording.calls
	}
	for _, op := range r.Workload.Ops {
		texts = append(texts, op.String())
	}
	return texts
}

// Failed says whether there is a finding that the exit code tells of.
func (r *Result) Failed() bool {
	for _, f := range r.Findings {
		if f.Level != specs.Advisory {
			return true
		}
	}
	return false
}

// Run takes one workload through the pipeline, on up to workers guests at once.
// With an error, the result still has the findings up to there. progress, if not nil, is called as states are decided.
func (s *Session) Run(ctx context.Context, w *workload.Workload, workers int, progress func(statex.Progress)) (*Result, error) {
	began, counted := time.Now(), *s
	s, counted.tally = &counted, &tally{}
	s.stalls = &stallList{}
	result := &Result{Workload: w, Budget: s.config.Budget, Lose: s.config.Lose, Progress: statex.Progress{States: new(big.Int), Decided: new(big.Int)}}
	recording, history, err := s.prepare(ctx, result, workers)
	if err == nil && len(result.Findings) == 0 {
		result.Recording = recording
		err = s.explore(ctx, result, history, workers, progress)
	}
	s.stalls.addTo(result)
	result.Exhaustive, result.Took = result.Exhaustive && err == nil, time.Since(began)
	result.Hits, result.Resumed = s.tally.hits, s.tally.resumed
	return result, err
}

// prepare records the workload and finds its valid states, or adds to result what went wrong with no crash.
func (s *Session) prepare(ctx context.Context, result *Result, workers int) (*Recording, *validfinder.History, error) {
	w := result.Workload
	var history *validfinder.History
	var unstable []verifier.Finding
	rerunCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	rerun := make(chan error, 1)
	find := func() {
		var err error
		history, unstable, err = s.history(rerunCtx, w)
		rerun <- err
	}
	if workers > 1 {
		go find()
	}
	var recording *Recording
	findings, err := s.unlessStalled(ctx, func(ctx context.Context, lend lender) (findings []verifier.Finding, err error) {
		recording, findings, err = s.record(ctx, lend, scriptOf(w))
		return findings, err
	})
	if err != nil || len(findings) > 0 {
		if cancel(); workers > 1 {
			<-rerun
		}
		if err == nil {
			err = s.confirmWithoutCrash(ctx, result, findings, workers, func(ctx context.Context, lend lender) ([]verifier.Finding, error) {
				_, findings, err := s.record(ctx, lend, scriptOf(w))
				return findings, err
			})
		}
		return nil, nil, err
	}
	if workers <= 1 {
		find()
	}
	if err := <-rerun; err != nil {
		return nil, nil, err
	}
	if len(unstable) > 0 {
		return nil, nil, s.confirmWithoutCrash(ctx, result, unstable, workers, func(ctx context.Context, lend lender) ([]verifier.Finding, error) {
			_, findings, err := s.rerunOn(ctx, lend, w, nil)
			return findings, err
		})
	}
	for i, op := range w.Ops {
		if step := history.Steps[i]; (recording.results[i].Errno == 0) != (step.Errno == 0) || recording.results[i].Reached != step.Reached {
			return nil, nil, InputError{fmt.Errorf("%s:%d: how far %s gets depends on the syncs before it, so the workload has no valid states to compare with",
				w.Name, op.Line, op)}
		}
	}
	return recording, history, nil
}
