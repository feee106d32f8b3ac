package main

import (
	"maps"
	"math"
	"slices"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

// A report is the results of a folder, with their findings looked up in the list of known bugs.
// A figure that the results do not give is NaN.
type report struct {
	campaigns []scored
	bugs      []known.Bug
	heldOut   bool // the bugs that are held out are shown

	arms    []results.Arm
	systems []string
	// whole has the seeds with a campaign for each arm and file system. Only they count in sums and medians.
	seeds, whole []int
}

// scored is a campaign with the core-seconds at which it first reported each known bug, by name.
type scored struct {
	results.Result
	found map[string]float64
	// doubtful has the minimal workloads that match no entry, or several.
	doubtful     []labelled
	notMinimised int
}

type labelled struct {
	results.Sighting
	known.Label
}

func score(r results.Result, list *known.List) scored {
	s := scored{Result: r, found: map[string]float64{}}
	for _, sighting := range r.Sightings {
		if sighting.NotMinimised {
			s.notMinimised++
			continue
		}
		label := list.Label(r.FS, sighting.Finding)
		if len(label.Bugs) != 1 {
			s.doubtful = append(s.doubtful, labelled{sighting, label})
		}
		if len(label.Bugs) == 0 {
			continue
		}
		name := label.Bugs[0].Name
		if first, ok := s.found[name]; !ok || sighting.Seconds < first {
			s.found[name] = sighting.Seconds
		}
	}
	return s
}

func newReport(all []results.Result, list *known.List, heldOut bool) *report {
	r := &report{bugs: list.Bugs, heldOut: heldOut}
	systems, perSeed := map[string]bool{}, map[int]int{}
	for _, result := range all {
		r.campaigns = append(r.campaigns, score(result, list))
		systems[result.FS] = true
		perSeed[result.Seed]++
	}
	for _, arm := range allArms {
		if slices.ContainsFunc(r.campaigns, func(c scored) bool { return c.Arm == arm }) {
			r.arms = append(r.arms, arm)
		}
	}
	r.systems, r.seeds = slices.Sorted(maps.Keys(systems)), slices.Sorted(maps.Keys(perSeed))
	for _, seed := range r.seeds {
		if perSeed[seed] == len(r.arms)*len(r.systems) {
			r.whole = append(r.whole, seed)
		}
	}
	return r
}

// of returns the campaigns of an arm on a file system, or with no name on all, that have one of some seeds.
func (r *report) of(arm results.Arm, fs string, seeds ...int) (some []scored) {
	for _, c := range r.campaigns {
		if c.Arm == arm && (fs == "" || c.FS == fs) && slices.Contains(seeds, c.Seed) {
			some = append(some, c)
		}
	}
	return some
}

// distinct returns how many of some bugs an arm found with a seed, summed over the file systems.
func (r *report) distinct(arm results.Arm, seed int, bugs []known.Bug) float64 {
	return sum(r.of(arm, "", seed), func(c scored) (count float64) {
		for _, bug := range bugs {
			if _, ok := c.found[bug.Name]; ok {
				count++
			}
		}
		return count
	})
}

// distinctBySeed has a count for each whole seed.
func (r *report) distinctBySeed(arm results.Arm, bugs []known.Bug) (counts []float64) {
	for _, seed := range r.whole {
		counts = append(counts, r.distinct(arm, seed, bugs))
	}
	return counts
}

// timeTo returns the median over the whole seeds of an arm's time to a bug, if any of them found it.
// A campaign that missed the bug counts with its whole budget.
func (r *report) timeTo(arm results.Arm, bug known.Bug) float64 {
	var times []float64
	found := false
	for _, c := range r.of(arm, bug.FS, r.whole...) {
		seconds, ok := c.found[bug.Name]
		if !ok {
			seconds = c.Budget
		}
		times, found = append(times, seconds), found || ok
	}
	if !found {
		return math.NaN()
	}
	return median(times)
}

// timeRatios has an arm's time as a share of the baseline's, for each of some bugs that both find.
func (r *report) timeRatios(arm results.Arm, bugs []known.Bug) (ratios []float64) {
	for _, bug := range bugs {
		if ratio := r.timeTo(arm, bug) / r.timeTo(results.Baseline, bug); !math.IsNaN(ratio) {
			ratios = append(ratios, ratio)
		}
	}
	return ratios
}

func sum(campaigns []scored, value func(scored) float64) (total float64) {
	if len(campaigns) == 0 {
		return math.NaN()
	}
	for _, c := range campaigns {
		total += value(c)
	}
	return total
}

// sumOfField adds up a field of each campaign's last status.
func sumOfField(campaigns []scored, field string) float64 {
	return sum(campaigns, func(c scored) float64 { return number(c.Result, field) })
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
