package verifier

import (
	"slices"
	"strings"

	"github.com/powercut/powercut/tree"
)

// JudgeViews returns the findings about a state's structure, and then what judge finds in each of its trees.
// It leaves out repeated symptoms, and findings in a part of the tree that could not be read.
func JudgeViews(structure []Finding, views []View, judge func(*tree.Tree) []Finding) []Finding {
	findings := slices.Clone(structure)
	for _, view := range views {
		for _, f := range judge(view.Tree) {
			if Index(findings, f) >= 0 || unreadable(view.Faults, f.Path) {
				continue
			}
			if view.SecondCrash {
				f.SecondCrash = true
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// unreadable says whether a path is, or lies below, one that has a finding for not being readable at all.
func unreadable(faults []tree.Fault, path string) bool {
	return slices.ContainsFunc(faults, func(f tree.Fault) bool {
		return f.Path == "." || path == f.Path || strings.HasPrefix(path, f.Path+"/")
	})
}

// RefusedAfterRecovery is the finding for a call that the file system refuses while a recovered state is inspected.
func RefusedAfterRecovery(fault tree.Fault) Finding {
	return callFails(WriteFails, AfterRecovery, fault)
}
