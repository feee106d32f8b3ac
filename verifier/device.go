package verifier

import (
	"slices"

	"github.com/powercut/powercut/specs"
)

// unpromisedTears stands in for the rule survives-tears where a spec does not have it.
var unpromisedTears = specs.Promise{
	Level:  specs.Advisory,
	Source: "the disk reports physical blocks of 4 KiB, and the spec does not say that a tear inside one is survived",
}

// BlameTear takes the findings of a recovery that has read a block which is torn inside. It marks each as Torn,
// at no graver level than the rules give to tears. It leaves out those that only a block's sum shows,
// since a legal mix of old and new sectors has an unknown sum too.
func BlameTear(findings []Finding, rules map[specs.Rule]specs.Promise) []Finding {
	rule, ok := rules[specs.SurvivesTears]
	if !ok {
		rule = unpromisedTears
	}
	findings = slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.bySum })
	for i := range findings {
		f := &findings[i]
		f.Torn = true
		if rule.Level.Compare(f.Level) <= 0 {
			f.Level, f.Source = rule.Level, rule.Source
		}
	}
	return findings
}

// AfterWriteError takes the findings of a state that follows a failed request.
// It gives none of them a graver level than the rules give to such states.
func AfterWriteError(findings []Finding, rules map[specs.Rule]specs.Promise) []Finding {
	rule := rules[specs.SurvivesWriteErrors]
	findings = slices.Clone(findings)
	for i := range findings {
		if f := &findings[i]; rule.Level.Compare(f.Level) < 0 {
			f.Level, f.Source = rule.Level, rule.Source
		}
	}
	return findings
}
