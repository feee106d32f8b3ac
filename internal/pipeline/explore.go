package pipeline

import (
	"context"
	"errors"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
)

// maxFindings bounds the titles that one workload reports, each of which costs its reruns and an image.
const maxFindings = 10

// An exploration is the pipeline's side of statex.Explore, for one workload.
type exploration struct {
	*Session
	result   *Result
	progress func(statex.Progress)
	// A workload's trees are judged on the host, by its history.
	history *validfinder.History
	oracle  *verifier.Oracle
	// A program's are inspected in the guest.
	inspect     inspection
	memos       map[int]*verifier.Memo // for each length of the output
	rechecks    map[rechecked]*recovered
	recoverWith func(state statex.State, printed []byte) (*recovered, statex.Reads, error)
	known       []Finding // from another run, and so left out
	visited     big.Int   // states

	clean   []statex.State // in order, and judged so
	auditor auditor
	err     error
}

type title struct {
	level     specs.Level
	kind      verifier.Kind
	text      string
	complaint string
}

func titleOf(f verifier.Finding) title { return title{f.Level, f.Kind, f.Title, complaint(f)} }

func indexOfTitle(findings []verifier.Finding, f verifier.Finding) int {
	return slices.IndexFunc(findings, func(g verifier.Finding) bool { return titleOf(g) == titleOf(f) })
}

// A recovered is an outcome, and the state that it came from.
type recovered struct {
	*verifier.Outcome
	state   statex.State
	counted bool
	printed []byte  // what a program's check was given
	read    []int64 // sorted; kept only for a program that has printed
	strayed bool    // it is a recheck, and read a block that its class leaves open
}

func (s *Session) explore(ctx context.Context, result *Result, history *validfinder.History, workers int, progress func(statex.Progress)) error {
	x := s.newExploration(result, history)
	x.progress = progress
	return x.run(ctx, workers)
}

// newExploration is for a workload that has been recorded.
func (s *Session) newExploration(result *Result, history *validfinder.History) *exploration {
	oracle := verifier.NewOracle(history, result.Recording.touched(), s.config.Profile.Promises)
	if s.config.Profile.ByName {
		oracle = oracle.ByName()
	}
	return &exploration{Session: s, result: result, history: history, oracle: oracle}
}

func (x *exploration) run(ctx context.Context, workers int) error {
	s, result, recording := x.Session, x.result, x.result.Recording
	space, err := statex.NewSpace(s.base, s.base.Size(), recording.Log)
	if err != nil {
		return err
	}
	result.Space = space.After(recording.marks[0])
	x.auditor, x.rechecks = auditor{random: s.random(), want: s.config.Audit}, map[rechecked]*recovered{}
	x.recoverWith = func(state statex.State, printed []byte) (*recovered, statex.Reads, error) {
		return x.recoverAfter(ctx, state, printed)
	}
	limits := statex.Limits{Lose: s.config.Lose, Budget: s.config.Budget, NoPrune: s.config.NoPrune, Workers: workers}
	if s.config.Profile.OnlySynced && x.history != nil {
		result.Progress, err = x.exploreSynced(ctx)
	} else {
		result.Progress, err = statex.Explore(ctx, result.Space, limits, x)
	}
	result.Recoveries += len(x.rechecks)
	if p := result.Program; p != nil && p.Unsure != nil {
		result.Decided, result.Exhaustive = new(big.Int).Sub(result.Decided, p.Unsure), false
	}
	sortByLevel(result.Findings)
	if len(result.Findings) > maxFindings {
		if sought := slices.IndexFunc(result.Findings, func(f Finding) bool { return f.Title == s.seek }); sought >= maxFindings {
			result.Findings[maxFindings-1] = result.Findings[sought]
		}
		result.Findings, result.Omitted = result.Findings[:maxFindings], len(result.Findings)-maxFindings
	}
	for i, f := range result.Findings {
		result.Findings[i].Good = x.lastGood(*f.State)
	}
	if err := errors.Join(err, x.err); err != nil {
		return err
	}
	if err := x.shrinkLosses(ctx); err != nil {
		return err
	}
	if err := x.confirm(ctx, workers); err != nil {
		return err
	}
	if err := x.findPlainCuts(ctx); err != nil {
		return err
	}
	return x.audit(ctx, workers)
}

// sortByLevel puts the gravest first.
func sortByLevel(findings []Finding) {
	levels := []specs.Level{specs.Bug, specs.Convention, specs.Advisory}
	slices.SortStableFunc(findings, func(a, b Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
}

// pursued returns the findings that are worth more recoveries: the one that is sought, or else all.
func (x *exploration) pursued() (findings []*Finding) {
	for i, f := range x.result.Findings {
		if x.seek == "" || f.Title == x.seek {
			findings = append(findings, &x.result.Findings[i])
		}
	}
	return findings
}

// lastGood returns the latest clean state that is no later than bad, or nil.
func (x *exploration) lastGood(bad statex.State) (good *statex.State) {
	for _, s := range x.clean {
		if s.Compare(bad) <= 0 && (good == nil || s.Compare(*good) > 0) {
			good = &s
		}
	}
	return good
}

// recover is verifier.Recover on some guest. unrepeated is as in a checkedTrial.
func (s *Session) recover(ctx context.Context, state io.ReaderAt, plan verifier.Plan) (outcome *verifier.Outcome, unrepeated []Finding, err error) {
	checked, err := s.checkFailures(ctx, func(ctx context.Context, lend lender) (_ []verifier.Finding, err error) {
		if outcome, err = s.recoverOn(ctx, lend, state, doubting(plan)); err != nil {
			return nil, err
		}
		return outcome.Findings, nil
	})
	if errors.Is(err, errSlowCheck) {
		s.config.Log.Warn("the check has timed out; trying again in a fresh guest")
		plan.Memo = nil
		outcome, err = s.recoverOn(ctx, s.withFresh, state, plan)
	}
	return outcome, checked.unrepeated, err
}

func (s *Session) recoverOn(ctx context.Context, lend lender, state io.ReaderAt, plan verifier.Plan) (outcome *verifier.Outcome, err error) {
	err = lend(ctx, func(g *guest) error {
		g.timed = true
		outcome, err = verifier.Recover(ctx, g, state, plan)
		if g.timed = false; err != nil {
			return err
		}
		g.spoilt = outcome.Tainted
		s.pool.stats.add(func(stats *Stats) {
			if stats.Recoveries++; outcome.Recalled {
				stats.Recalled++
			}
		})
		return nil
	})
	return outcome, err
}

func (x *exploration) Recover(ctx context.Context, state statex.State) (*recovered, statex.Reads, error) {
	recording := x.result.Recording
	return x.recoverAfter(ctx, state, recording.PrintedAt(recording.nextFlush(state.Position())))
}

func (x *exploration) recoverAfter(ctx context.Context, state statex.State, printed []byte) (*recovered, statex.Reads, error) {
	outcome, unrepeated, err := x.recover(ctx, state, x.inspect.within(x.plan, printed, x.memos[len(printed)]))
	if err != nil {
		return nil, statex.Reads{}, err
	}
	x.config.Log.Debugf("recovered the state at log position %d, lost %v: %d findings, recalled %t", state.Position(), state.Lost(), len(outcome.Findings), outcome.Recalled)
	for _, f := range unrepeated {
		outcome.Findings = append(outcome.Findings, f.Finding)
	}
	reads := outcome.Reads
	outcome.Reads.Used = nil // the exploration keeps the few that matter
	r := &recovered{Outcome: outcome, state: state, printed: printed}
	if len(x.result.Recording.printed) > 0 {
		r.read = slices.Compact(slices.Sorted(slices.Values(reads.Used)))
	}
	return r, reads, nil
}

func (x *exploration) Visit(class *statex.Class, r *recovered, so statex.Progress) bool {
	if !r.counted {
		r.counted = true
		x.result.Recrashes += r.Recrashes
		x.result.RecrashesLeftOut += r.RecrashesLeftOut
	}
	if x.inspect != nil {
		x.visitProgram(class, r, so.Decided)
	} else {
		x.visitWorkload(class, r)
	}
	x.auditor.offer(class, r)
	if x.progress != nil {
		x.progress(so)
	}
	x.result.StoppedByHang = x.result.StoppedByHang || r.Hung
	x.result.StoppedBySeek = slices.ContainsFunc(x.result.Findings, func(f Finding) bool { return f.Title == x.seek })
	return x.err == nil && !x.result.StoppedByHang && !x.result.StoppedBySeek && !x.result.StoppedByCheck
}

// visitWorkload judges a class at its earliest moment, at each later one that brings a
// new promise, and, as its file data can change on the way, at its last.
func (x *exploration) visitWorkload(class *statex.Class, r *recovered) {
	recording := x.result.Recording
	first, until := class.First(), class.Until()
	x.note(r, first)
	for _, t := range x.oracle.Promised(recording.MomentAt(first.Position()).Done, recording.MomentAt(until).Done) {
		x.note(r, class.At(recording.returned(t)))
	}
	if len(r.Reads.Data) > 0 && until > first.Position() {
		x.note(r, class.At(until))
	}
}

// note keeps of each title the finding with the most bytes missing, and of those the first.
// States come likeliest first, so that is also the simplest.
func (x *exploration) note(r *recovered, state statex.State) {
	findings, err := x.judge(r, state)
	if err != nil {
		x.err = err
	}
	if err == nil && len(findings) == 0 && len(state.Lost()) == 0 {
		x.clean = append(x.clean, state)
	}
	for _, f := range findings {
		same := func(g Finding) bool { return titleOf(g.Finding) == titleOf(f) }
		if slices.ContainsFunc(x.known, same) {
			continue
		}
		known := slices.IndexFunc(x.result.Findings, same)
		if known < 0 {
			x.result.Findings = append(x.result.Findings, x.place(f, r, state))
		} else if f.Missing > x.result.Findings[known].Missing {
			x.result.Findings[known] = x.place(f, r, state)
		}
	}
}

// place adds to one of judge's findings where it was seen, and what else differs in the tree that shows it.
func (x *exploration) place(f verifier.Finding, r *recovered, state statex.State) Finding {
	placed := Finding{Finding: f, State: &state, Moment: x.result.Recording.MomentAt(state.Position())}
	if x.inspect != nil {
		return placed
	}
	views, _ := r.viewsOf(state) // judge has had any error
	f.Title = strings.TrimSuffix(f.Title, verifier.AgainSuffix)
	showing := slices.IndexFunc(views, func(v verifier.View) bool { return indexOfTitle(x.judgeTree(v.Tree, state), f) >= 0 })
	if len(views) > 0 {
		placed.Differences = differences(x.history, placed.Moment, views[max(showing, 0)].Tree)
	}
	return placed
}

func (x *exploration) judgeTree(t *tree.Tree, state statex.State) []verifier.Finding {
	if x.config.Strict {
		return x.oracle.JudgeStrictly(t)
	}
	return x.oracle.Judge(t, x.result.Recording.MomentAt(state.Position()))
}

// viewsOf returns the trees for a state that r stands for.
func (r *recovered) viewsOf(state statex.State) ([]verifier.View, error) {
	var changed []int64
	for _, number := range r.Reads.Data {
		if !state.Agrees(r.state, number) {
			changed = append(changed, number)
		}
	}
	return r.Views(state, changed)
}

// judge returns all findings for a state that r stands for.
func (x *exploration) judge(r *recovered, state statex.State) ([]verifier.Finding, error) {
	if x.inspect != nil {
		return x.judgeProgram(r, state), nil
	}
	views, err := r.viewsOf(state)
	findings := slices.Clone(r.Findings)
	for _, view := range views {
		for _, f := range x.judgeTree(view.Tree, state) {
			known := indexOfTitle(findings, f) >= 0
			if view.Again {
				f.Title += verifier.AgainSuffix
			}
			if !known && !unreadable(view.Faults, f.Path) {
				findings = append(findings, f)
			}
		}
	}
	return x.blameFlush(findings, state), err
}

// unreadable says whether a path is, or lies below, one that has a finding for not being readable at all.
func unreadable(faults []tree.Fault, path string) bool {
	return slices.ContainsFunc(faults, func(f tree.Fault) bool {
		return f.Path == "." || path == f.Path || strings.HasPrefix(path, f.Path+"/")
	})
}
