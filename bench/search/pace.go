package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/bench/internal/results"
	"github.com/powercut/powercut/internal/source/generator"
)

// mostAWorkload bounds a pace's campaigns, in core-seconds for each workload and for the start.
const mostAWorkload = 20

// paceWorkload returns the text of a workload that both binaries can run. The lengths are drawn as
// the baseline's campaigns draw them: 6 to 24 operations, and about 12 in the mean.
func paceWorkload(number int) string {
	random := rand.New(rand.NewPCG(uint64(number), 0))
	length := 6 + min(random.IntN(19), random.IntN(19))
	return generator.Generate(random, generator.Options{Ops: length}).String()
}

// pace times a binary over the same corpus as the other. A finding would start triage, so the campaign
// is stopped there, and a new one takes the rest. What had a finding for the baseline is not offered again.
func pace(ctx context.Context, o options, s results.Setting) (results.Result, error) {
	r := results.Result{Setting: s, Pace: &results.Pace{}}
	have, err := results.Load(o.out)
	if err != nil {
		return r, err
	}
	for left := paceCorpus(s, have); len(left) > 1; {
		c := campaign{
			Setting: s, name: s.Name(), budget: float64(mostAWorkload * len(left)), sampleEvery: pollEvery,
			flags:  []string{"--feedback", "off"},
			enough: func(at results.Sample) bool { return at.Alarms > 0 || at.Done >= len(left) },
		}
		for _, number := range left {
			c.corpus = append(c.corpus, paceWorkload(number))
		}
		part, err := c.watch(ctx, o)
		addStretch(r.Pace, part.Samples, len(left))
		if err != nil {
			return r, err
		}
		last := part.Last()
		if !c.enough(last) {
			return r, fmt.Errorf("only %d workloads were done in %.0f core-seconds", last.Done, last.Seconds)
		}
		done := min(max(last.Done, 1), len(left))
		if last.Alarms > 0 {
			r.Pace.Alarming = append(r.Pace.Alarming, left[done-1])
		}
		left = left[done:]
	}
	return r, nil
}

// paceCorpus returns the numbers of the workloads that a setting is offered.
func paceCorpus(s results.Setting, have []results.Result) (numbers []int) {
	var alarming []int
	for _, r := range have {
		if r.Pace != nil && r.FS == s.FS && r.Arm == results.Baseline && s.Arm != results.Baseline {
			alarming = r.Pace.Alarming
		}
	}
	for number := range s.Corpus {
		if !slices.Contains(alarming, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// addStretch adds the part of a campaign from the end of its first workload to that of the last one which is of
// its corpus and precedes any finding. Both ends are samples at which a workload has just been done.
func addStretch(p *results.Pace, samples []results.Sample, corpus int) {
	samples = slices.DeleteFunc(slices.Clone(samples), func(s results.Sample) bool {
		return s.Done == 0 || s.Done > corpus || s.Alarms > 0
	})
	samples = slices.CompactFunc(samples, func(a, b results.Sample) bool { return a.Done == b.Done })
	if len(samples) == 0 {
		return
	}
	first, last := samples[0], samples[len(samples)-1]
	p.Seconds += last.CPU - first.CPU
	p.Workloads += last.Workloads - first.Workloads
	p.Operations += last.Operations - first.Operations
}
