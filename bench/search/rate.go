package main

import (
	"math"
	"slices"

	"github.com/powercut/powercut/bench/internal/results"
)

// A rate is the workloads and operations that were judged in some core-seconds.
type rate struct{ seconds, workloads, operations float64 }

func (r rate) plus(other rate) rate {
	return rate{r.seconds + other.seconds, r.workloads + other.workloads, r.operations + other.operations}
}

func between(from, to results.Sample) rate {
	return rate{to.Seconds - from.Seconds, float64(to.Workloads - from.Workloads),
		float64(to.Operations - from.Operations)}
}

func wholeRate(r results.Result) rate { return between(results.Sample{}, r.Last()) }

// triageShare is the part of its jobs' time that a campaign says it gave to triage. The baseline does not say.
func triageShare(r results.Result) float64 {
	triage := number(r, "time.triage")
	return triage / (number(r, "time.screen") + number(r, "time.deep") + triage)
}

// searchRate leaves out the time of triage.
func searchRate(r results.Result) rate {
	share := triageShare(r)
	if math.IsNaN(share) {
		return steadyRate(r.Samples)
	}
	search := wholeRate(r)
	search.seconds *= 1 - share
	return search
}

// steadyRate leaves out each interval in which no workload was done, and the two beside it, since with one job no
// workload is done during triage. That drops hangs and the start too, so it errs in favour of the campaign.
func steadyRate(samples []results.Sample) (total rate) {
	samples = evenlySpaced(samples)
	stalled := func(i int) bool { return i > 0 && i < len(samples) && samples[i].Done == samples[i-1].Done }
	for i := 1; i < len(samples); i++ {
		if samples[i-1].Done > 0 && !stalled(i-1) && !stalled(i) && !stalled(i+1) {
			total = total.plus(between(samples[i-1], samples[i]))
		}
	}
	return total
}

// evenlySpaced drops the samples that follow another sooner than usual, as those do that a finding causes.
func evenlySpaced(samples []results.Sample) []results.Sample {
	next := math.Inf(-1)
	return slices.DeleteFunc(slices.Clone(samples), func(s results.Sample) bool {
		if s.Wall < next {
			return true
		}
		next = s.Wall + (sampleEvery - pollEvery).Seconds()
		return false
	})
}
