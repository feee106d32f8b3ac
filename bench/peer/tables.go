package main

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

// comparison has a row for the peer on each file system, and one for each arm that has campaigns there.
func comparison(tallies []tally, campaigns []results.Result, list *known.List) *results.Table {
	table := &results.Table{Title: "generic/482's loop beside campaigns of the same length", Columns: []string{
		"file system", "tool", "core-seconds", "workloads", "states a core-second", "distinct failures, by seed"}}
	for _, t := range tallies {
		seconds := results.Figure(t.seconds, 0)
		if t.cpu < t.seconds {
			seconds += fmt.Sprintf(", ended by the wall time after %.0f", t.cpu)
		}
		table.Add(t.fs, "generic/482", seconds, fmt.Sprint(t.rounds), results.Figure(float64(t.states)/t.seconds, 1),
			fmt.Sprint(len(t.failures)))
		for _, arm := range []results.Arm{results.Baseline, results.Current} {
			var total results.Sample
			var bugs []string
			for _, c := range campaigns {
				if c.FS == t.fs && c.Arm == arm {
					s := sampleAt(c, t.seconds)
					total.Seconds += s.Seconds
					total.Workloads += s.Workloads
					total.Recoveries += s.Recoveries
					bugs = append(bugs, bugsBy(c, t.seconds, list))
				}
			}
			if n := float64(len(bugs)); n > 0 {
				table.Add(t.fs, "powercut, "+string(arm), results.Figure(total.Seconds/n, 0),
					results.Figure(float64(total.Workloads)/n, 0),
					results.Figure(float64(total.Recoveries)/total.Seconds, 1), strings.Join(bugs, ", "))
			}
		}
	}
	return table
}

// sampleAt returns a campaign's last sample within some core-seconds.
func sampleAt(c results.Result, seconds float64) (last results.Sample) {
	for _, s := range c.Samples {
		if s.Seconds <= seconds {
			last = s
		}
	}
	return last
}

// bugsBy says how many known bugs, and unlisted minimal workloads, a campaign had reported within some core-seconds.
func bugsBy(c results.Result, seconds float64, list *known.List) string {
	bugs, unlisted := map[string]bool{}, map[string]bool{}
	for _, s := range c.Sightings {
		if s.Seconds > seconds || s.NotMinimised {
			continue
		}
		if label := list.Label(c.FS, s.Finding); len(label.Bugs) > 0 {
			bugs[label.Bugs[0].Name] = true
		} else {
			unlisted[label.Form.ID] = true
		}
	}
	if len(unlisted) > 0 {
		return fmt.Sprintf("%d and %d unlisted", len(bugs), len(unlisted))
	}
	return fmt.Sprint(len(bugs))
}

func failureTable(tallies []tally) *results.Table {
	table := &results.Table{Title: "The failures of generic/482's loop",
		Columns: []string{"file system", "title", "times", "first with the seed", "at the log's entry"}}
	for _, t := range tallies {
		for _, f := range t.failures {
			table.Add(t.fs, f.title, fmt.Sprint(f.count), fmt.Sprint(f.first.Seed), fmt.Sprint(f.first.Entry))
		}
	}
	return table
}
