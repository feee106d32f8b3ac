package pipeline

import (
	"context"
	"io"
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
	oracle   *verifier.Oracle
	progress func(statex.Progress)
	titles   map[title]bool
	auditor  auditor
	err      error
}

type title struct {
	level specs.Level
	kind  verifier.Kind
	text  string
}

func titleOf(f verifier.Finding) title { return title{f.Level, f.Kind, f.Title} }

// A recovered is an outcome, and the state that it came from.
type recovered struct {
	*verifier.Outcome
	state   statex.State
	counted bool
}

func (s *Session) explore(ctx context.Context, result *Result, history *validfinder.History, workers int, progress func(statex.Progress)) error {
	recording := result.Recording
	space, err := statex.NewSpace(s.base, s.base.Size(), recording.Log)
	if err != nil {
		return err
	}
	result.Space = space.After(recording.marks[0])
	x := &exploration{Session: s, result: result, progress: progress, titles: map[title]bool{},
		oracle:  verifier.NewOracle(history, recording.touched, s.config.Profile.Promises),
		auditor: auditor{random: s.random(), want: s.config.Audit}}
	limits := statex.Limits{Lose: s.config.Lose, Budget: s.config.Budget, NoPrune: s.config.NoPrune, Workers: workers}
	if result.Progress, err = statex.Explore(ctx, result.Space, limits, x); err != nil {
		return err
	}
	if x.err != nil {
		return x.err
	}
	levels := []specs.Level{specs.Bug, specs.Convention, specs.Advisory}
	slices.SortStableFunc(result.Findings, func(a, b Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	if len(result.Findings) > maxFindings {
		result.Findings, result.Omitted = result.Findings[:maxFindings], len(result.Findings)-maxFindings
	}
	if err := x.confirm(ctx, workers); err != nil {
		return err
	}
	return x.audit(ctx, workers)
}

// recover is verifier.Recover on some guest.
func (s *Session) recover(ctx context.Context, state io.ReaderAt, plan verifier.Plan) (*verifier.Outcome, error) {
	outcome, err := s.recoverOn(ctx, s.pool.with, state, plan)
	if err == nil && outcome.Hung {
		// A stall of the host looks the same, so it takes two hangs to make one.
		return s.recoverOn(ctx, s.pool.withFresh, state, plan)
	}
	return outcome, err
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
	outcome, err := x.recover(ctx, state, x.plan)
	if err != nil {
		return nil, statex.Reads{}, err
	}
	x.config.Log.Debugf("recovered the state at log position %d, lost %v: %d findings, recalled %t", state.Position(), state.Lost(), len(outcome.Findings), outcome.Recalled)
	reads := outcome.Reads
	outcome.Reads.Used = nil // the exploration keeps the few that matter
	return &recovered{Outcome: outcome, state: state}, reads, nil
}

// Visit judges a class at its earliest moment, at each later one that brings a
// new promise, and, as its file data can change on the way, at its last.
func (x *exploration) Visit(class *statex.Class, r *recovered, so statex.Progress) bool {
	if !r.counted {
		r.counted = true
		x.result.Recrashes += r.Recrashes
		x.result.RecrashesLeftOut += r.RecrashesLeftOut
	}
	recording := x.result.Recording
	first, until := class.First(), class.Until()
	x.note(r, first)
	for _, t := range x.oracle.Promised(recording.MomentAt(first.Position()).Done, recording.MomentAt(until).Done) {
		x.note(r, class.At(recording.returned(t)))
	}
	if len(r.Reads.Data) > 0 && until > first.Position() {
		x.note(r, class.At(until))
	}
	x.auditor.offer(class, r)
	if x.progress != nil {
		x.progress(so)
	}
	x.result.StoppedByHang = r.Hung
	return x.err == nil && !r.Hung
}

// note keeps the first finding of each title. States come likeliest first, so that is also the simplest.
func (x *exploration) note(r *recovered, state statex.State) {
	findings, err := x.judge(r, state)
	if err != nil {
		x.err = err
	}
	for _, f := range findings {
		if !x.titles[titleOf(f)] {
			x.titles[titleOf(f)] = true
			x.result.Findings = append(x.result.Findings, Finding{Finding: f, State: &state, Moment: x.result.Recording.MomentAt(state.Position())})
		}
	}
	if x.config.CompareStrict && !x.result.OutsideValidStates {
		views, _ := r.viewsOf(state) // judge has had its error
		x.result.OutsideValidStates = len(views) > 0 && len(x.oracle.JudgeStrictly(views[0].Tree)) > 0
	}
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
	views, err := r.viewsOf(state)
	findings := slices.Clone(r.Findings)
	for _, view := range views {
		var more []verifier.Finding
		if x.config.Strict {
			more = x.oracle.JudgeStrictly(view.Tree)
		} else {
			more = x.oracle.Judge(view.Tree, x.result.Recording.MomentAt(state.Position()))
		}
		for _, f := range more {
			known := slices.ContainsFunc(findings, func(k verifier.Finding) bool { return titleOf(k) == titleOf(f) })
			if view.Again {
				f.Title += verifier.AgainSuffix
			}
			if !known && !unreadable(view.Faults, f.Path) {
				findings = append(findings, f)
			}
		}
	}
	return findings, err
}

// unreadable says whether a path is, or lies below, one that has a finding for not being readable at all.
func unreadable(faults []tree.Fault, path string) bool {
	return slices.ContainsFunc(faults, func(f tree.Fault) bool {
		return f.Path == "." || path == f.Path || strings.HasPrefix(path, f.Path+"/")
	})
}
