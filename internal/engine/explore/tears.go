package explore

import (
	"slices"

	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// This file tells a finding that needs a tear inside a block from one that only happens to show beside such a tear.

// findings returns those of the judge for a state that r stands for, at the levels that the spec
// gives them after a failed request, and marked if the recovery has read a torn block.
func (s Subject) findings(r *Recovery, state statex.State) ([]verifier.Finding, error) {
	findings, err := s.Judge.Judge(r, state)
	if len(findings) == 0 {
		return nil, err
	}
	if len(s.Recording.FailedBefore(state.Position())) > 0 {
		findings = verifier.AfterWriteError(findings, s.Target.Profile.Promises)
	}
	if len(tornAmong(r.Reads.Used, state))+len(tornAmong(r.Reads.Data, state)) > 0 {
		findings = verifier.BlameTear(findings, s.Target.Profile.Promises)
	}
	return findings, err
}

// tornAmong returns those of some blocks that are torn in a state.
func tornAmong(blocks []int64, state statex.State) []int64 {
	return slices.DeleteFunc(state.TornBlocks(), func(number int64) bool { return !slices.Contains(blocks, number) })
}

// showsUntorn says whether f is marked as torn, although one of some findings shows the same with no tear.
func showsUntorn(f verifier.Finding, findings []Finding) bool {
	untorn := f.Symptom
	untorn.Torn = false
	return f.Torn && slices.ContainsFunc(findings, func(g Finding) bool { return g.SameTitle(untorn) })
}

// judgeUntorn judges the two states with whole blocks that are nearest to a torn one, if that has a new finding.
func (x *explorer) judgeUntorn(findings []verifier.Finding, state statex.State) {
	isNew := func(f verifier.Finding) bool { return f.Torn && x.keeps(f) }
	if !slices.ContainsFunc(findings, isNew) {
		return
	}
	older, newer := state.Untorn()
	for _, untorn := range []statex.State{older, newer} {
		if x.err != nil || !slices.ContainsFunc(findings, isNew) {
			return
		}
		r, _, err := x.recoverAt(untorn, untorn.Position())
		if x.err = err; err == nil {
			x.untorn++
			x.judge(r, untorn)
		}
	}
}

// dropNeedlessTears removes the torn findings that a later state has shown with no tear.
func (x *explorer) dropNeedlessTears() {
	all := slices.Clone(x.Findings)
	x.Findings = slices.DeleteFunc(x.Findings, func(f Finding) bool { return showsUntorn(f.Finding, all) })
}
