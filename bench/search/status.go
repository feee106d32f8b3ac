package main

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/bench/internal/results"
)

// status is the part of status --json that a running campaign is followed by. Both binaries give it.
type status struct {
	Done       int `json:"done"`
	Workloads  int `json:"workloads"`
	Recoveries int `json:"recoveries"`
	Findings   []struct {
		results.Finding
		Others []results.Finding `json:"others"`
	} `json:"findings"`
	Operations []struct {
		Tried int `json:"tried"`
	} `json:"operations"`
}

// addStatus notes the output of status --json at some core-seconds.
// A finding keeps its first time, also when a shorter one replaces it.
func addStatus(r *results.Result, output []byte, reading meter.Reading, seconds float64) error {
	var s status
	if err := json.Unmarshal(output, &s); err != nil {
		return err
	}
	sample := results.Sample{Reading: reading, Seconds: seconds,
		Done: s.Done, Workloads: s.Workloads, Recoveries: s.Recoveries}
	for _, op := range s.Operations {
		sample.Operations += op.Tried
	}
	r.Samples, r.Status = append(r.Samples, sample), output
	for _, group := range s.Findings {
		for _, f := range append(group.Others, group.Finding) {
			if !slices.ContainsFunc(r.Sightings, func(seen results.Sighting) bool { return seen.Finding == f }) {
				r.Sightings = append(r.Sightings, results.Sighting{Finding: f, Seconds: seconds})
			}
		}
	}
	return nil
}

// number returns a number in a result's last status, or NaN if there is none. A dot leads into an object.
func number(r results.Result, field string) float64 {
	value := r.Status
	for name := range strings.SplitSeq(field, ".") {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return math.NaN()
		}
		value = fields[name]
	}
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return math.NaN()
	}
	return n
}
