package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/powercut/powercut/internal/campaign/work"
)

// A score counts the mistakes of one way to compare causes.
type score struct {
	bugs, samples int
	// splits counts the groups of each bug beyond its first, and merges the bugs that share a group with another.
	splits, merges int
	// hidden counts the samples that another bug's cause keeps from triage, and
	// known the mutants that their own bug's first cause does.
	hidden, known, mutants int
}

// groupsOf numbers the group of each sample, as a campaign would that meets them in order.
func groupsOf(samples []sample) (groups []int) {
	for i, s := range samples {
		group := i
		for j, earlier := range samples[:i] {
			if earlier.FS == s.FS && s.Minimal.SameAs(earlier.Minimal) {
				group = min(group, groups[j])
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// scoreOf counts for the bugs that are held out, or for the rest. Either can be taken for any other.
func scoreOf(samples []sample, heldOut bool) (n score) {
	groups := groupsOf(samples)
	for _, first := range samples {
		if first.Mutant || first.HeldOut != heldOut {
			continue
		}
		own := map[int]bool{}
		for i, s := range samples {
			if s.Bug == first.Bug {
				own[groups[i]] = true
				n.add(s, first, samples)
			}
		}
		n.bugs, n.splits = n.bugs+1, n.splits+len(own)-1
		for i, s := range samples {
			if s.Bug != first.Bug && own[groups[i]] {
				n.merges++
				break
			}
		}
	}
	return n
}

// add counts a sample of the bug that has a first one.
func (n *score) add(s, first sample, all []sample) {
	hides := func(other sample) bool {
		return other.FS == s.FS && other.Minimal.LikenessOf(s.Whole) == work.HasPattern
	}
	n.samples++
	if slices.ContainsFunc(all, func(other sample) bool { return other.Bug != s.Bug && hides(other) }) {
		n.hidden++
	}
	if s.Mutant {
		n.mutants++
	}
	if s.Mutant && hides(first) {
		n.known++
	}
}

// withoutPatterns returns samples whose causes are compared by their titles and ingredients alone.
func withoutPatterns(samples []sample) []sample {
	samples = slices.Clone(samples)
	for i := range samples {
		samples[i].Whole.Pattern, samples[i].Minimal.Pattern = nil, nil
	}
	return samples
}

func printTable(w io.Writer, samples []sample) {
	fmt.Fprintln(w, "| bugs | compared by | workloads | splits | merged bugs | hidden | mutants known at once |")
	fmt.Fprintln(w, "| --- | --- | --- | --- | --- | --- | --- |")
	row := func(heldOut bool, by string, samples []sample) {
		label := map[bool]string{true: " held out"}[heldOut]
		if n := scoreOf(samples, heldOut); n.bugs > 0 {
			fmt.Fprintf(w, "| %d%s | %s | %d | %d | %d | %d | %d of %d |\n",
				n.bugs, label, by, n.samples, n.splits, n.merges, n.hidden, n.known, n.mutants)
		}
	}
	for _, heldOut := range []bool{false, true} {
		row(heldOut, "ingredients", withoutPatterns(samples))
		row(heldOut, "patterns", samples)
	}
}
