package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

// idleShare is the part of a charge that may be other than CPU time before a note tells of it.
const idleShare = 0.02

// A selection is some of the known bugs, which get tables of their own.
type selection struct {
	name string
	bugs []known.Bug
}

func (r *report) selections() []selection {
	only := func(heldOut bool) []known.Bug {
		return slices.DeleteFunc(slices.Clone(r.bugs), func(b known.Bug) bool { return b.HeldOut != heldOut })
	}
	tuned := selection{"bugs that are not held out", only(false)}
	if !r.heldOut {
		return []selection{tuned}
	}
	return []selection{tuned, {"held-out bugs", only(true)}, {"all known bugs", r.bugs}}
}

func (r *report) print(w io.Writer) {
	if len(r.campaigns) > 0 {
		first := r.campaigns[0]
		fmt.Fprintf(w, "%s core-seconds a campaign, with --accel %s. Seeds %v, of which %v are whole and count.\n\n",
			results.Figure(first.Budget, 0), first.Accel, r.seeds, r.whole)
	}
	r.rateTable("Pace of whole campaigns", wholeRate).Print(w)
	r.rateTable("Pace without triage", searchRate).Print(w)
	selections := r.selections()
	for _, s := range selections {
		r.countTable(s).Print(w)
	}
	for _, s := range selections[:min(len(selections), 2)] {
		r.timeTable(s).Print(w)
	}
	r.guidanceTable(selections[len(selections)-1]).Print(w)
	r.campaignTable().Print(w)
	r.noteTable().Print(w)
	r.printDoubtful(w)
}

func (r *report) rateTable(title string, rateOf func(results.Result) rate) *results.Table {
	t := &results.Table{Title: title, Columns: []string{"file system", "arm", "core-seconds", "mean operations",
		"workloads a core-second", "ratio", "operations a core-second", "ratio"}}
	total := func(arm results.Arm, fs string) (all rate) {
		for _, c := range r.of(arm, fs, r.whole...) {
			all = all.plus(rateOf(c.Result))
		}
		return all
	}
	for _, fs := range r.systems {
		base := total(results.Baseline, fs)
		for _, arm := range r.arms {
			own := total(arm, fs)
			workloads, operations := own.workloads/own.seconds, own.operations/own.seconds
			t.Add(fs, string(arm), results.Figure(own.seconds, 0), results.Figure(own.operations/own.workloads, 1),
				results.Figure(workloads, 2), results.Figure(workloads/(base.workloads/base.seconds), 2),
				results.Figure(operations, 1), results.Figure(operations/(base.operations/base.seconds), 2))
		}
	}
	return t
}

func (r *report) countTable(s selection) *results.Table {
	t := &results.Table{Title: "Distinct bugs, summed over the file systems: " + s.name,
		Columns: []string{"arm", "by seed", "median", "ratio", "bugs that the baseline finds too",
			"median ratio of the time to those"}}
	base := median(r.distinctBySeed(results.Baseline, s.bugs))
	for _, arm := range r.arms {
		counts, ratios := r.distinctBySeed(arm, s.bugs), r.timeRatios(arm, s.bugs)
		var bySeed []string
		for _, count := range counts {
			bySeed = append(bySeed, results.Figure(count, 0))
		}
		t.Add(string(arm), strings.Join(bySeed, ", "), results.Figure(median(counts), 1),
			results.Figure(median(counts)/base, 2), fmt.Sprint(len(ratios)), results.Figure(median(ratios), 2))
	}
	return t
}

// timeTable has a row for each bug that any campaign found.
func (r *report) timeTable(s selection) *results.Table {
	t := &results.Table{Title: "Core-seconds to each bug, by seed (- missed, ? not run): " + s.name,
		Columns: []string{"bug"}}
	for _, arm := range r.arms {
		t.Columns = append(t.Columns, string(arm))
	}
	t.Columns = append(t.Columns, "current to baseline")
	for _, bug := range s.bugs {
		if !slices.ContainsFunc(r.campaigns, func(c scored) bool { _, ok := c.found[bug.Name]; return ok }) {
			continue
		}
		row := []string{bug.Name}
		for _, arm := range r.arms {
			row = append(row, r.times(arm, bug))
		}
		t.Add(append(row, results.Figure(r.timeTo(results.Current, bug)/r.timeTo(results.Baseline, bug), 2))...)
	}
	return t
}

func (r *report) times(arm results.Arm, bug known.Bug) string {
	var cells []string
	for _, seed := range r.seeds {
		cell := "?"
		for _, c := range r.of(arm, bug.FS, seed) {
			cell = "-"
			if seconds, ok := c.found[bug.Name]; ok {
				cell = results.Figure(seconds, 0)
			}
		}
		cells = append(cells, cell)
	}
	return strings.Join(cells, ", ")
}

func (r *report) guidanceTable(s selection) *results.Table {
	t := &results.Table{Title: "Guided against --feedback off, summed over the file systems: " + s.name,
		Columns: []string{"seed", "bugs, guided", "unguided", "the recovery's coverage, guided", "unguided", "ratio",
			"all coverage, guided", "unguided", "ratio"}}
	if !slices.Contains(r.arms, results.Current) || !slices.Contains(r.arms, results.Unguided) {
		return t
	}
	for _, seed := range r.whole {
		row := []string{fmt.Sprint(seed), results.Figure(r.distinct(results.Current, seed, s.bugs), 0),
			results.Figure(r.distinct(results.Unguided, seed, s.bugs), 0)}
		for _, field := range []string{"recovery_coverage", "coverage"} {
			guided := sumOfField(r.of(results.Current, "", seed), field)
			unguided := sumOfField(r.of(results.Unguided, "", seed), field)
			row = append(row, results.Figure(guided, 0), results.Figure(unguided, 0),
				results.Figure(guided/unguided, 2))
		}
		t.Add(row...)
	}
	return t
}

func (r *report) campaignTable() *results.Table {
	fields := []string{"workloads", "recoveries", "alarms", "failures", "coverage", "recovery_coverage",
		"time.screen", "time.deep", "time.triage", "checks.agreed", "checks.missed"}
	t := &results.Table{Title: "Each campaign",
		Columns: slices.Concat([]string{"campaign", "CPU seconds", "wall seconds", "peak RSS in MB"}, fields)}
	for _, c := range r.campaigns {
		last := c.Last()
		row := []string{c.Name(), results.Figure(last.CPU, 0), results.Figure(last.Wall, 0),
			results.Figure(float64(last.PeakRSS)/1e6, 0)}
		for _, field := range fields {
			row = append(row, results.Figure(number(c.Result, field), 0))
		}
		t.Add(row...)
	}
	return t
}

// noteTable has whatever makes a figure less than it seems.
func (r *report) noteTable() *results.Table {
	t := &results.Table{Title: "Notes", Columns: []string{"campaign", "note"}}
	for _, c := range r.campaigns {
		if c.Failure != "" {
			t.Add(c.Name(), "FAILED, and counts as far as it got: "+c.Failure)
		}
		if last := c.Last(); last.CPU < last.Seconds*(1-idleShare) {
			t.Add(c.Name(), fmt.Sprintf("ended by the wall time, after %.0f seconds of CPU time", last.CPU))
		}
		if c.notMinimised > 0 {
			t.Add(c.Name(), fmt.Sprint("findings that do not count, since they are not minimised: ", c.notMinimised))
		}
	}
	return t
}

// printDoubtful lists each form once, with its first workload and the campaigns that reported it.
func (r *report) printDoubtful(w io.Writer) {
	var forms []labelled
	seenIn := map[string][]string{}
	for _, c := range r.campaigns {
		for _, d := range c.doubtful {
			if !r.heldOut && slices.ContainsFunc(d.Bugs, func(b known.Bug) bool { return b.HeldOut }) {
				continue
			}
			if seenIn[d.Form.ID] == nil {
				forms = append(forms, d)
			}
			seenIn[d.Form.ID] = append(seenIn[d.Form.ID], fmt.Sprintf("%s at %.0f", c.Name(), d.Seconds))
		}
	}
	if len(forms) > 0 {
		fmt.Fprint(w, "## Unlisted and ambiguous minimal workloads\n\n")
	}
	for _, d := range forms {
		verdict := "unlisted"
		if len(d.Bugs) > 0 {
			verdict = fmt.Sprintf("counts as %s, but also matches %s", d.Bugs[0].Name, d.Bugs[1].Name)
		}
		fmt.Fprintf(w, "Form %s, %s: %s (%s): %s\nIn %s\n\n", d.Form.ID, verdict, d.Level, d.Kind, d.Title,
			strings.Join(seenIn[d.Form.ID], ", "))
		if options := strings.TrimSpace(d.MkfsOpts + " " + d.MountOpts); options != "" {
			fmt.Fprintln(w, "    # with", options)
		}
		for line := range strings.Lines(d.Workload) {
			fmt.Fprintf(w, "    %.120s\n", strings.TrimSuffix(line, "\n"))
		}
		fmt.Fprintln(w)
	}
}
