package main

import (
	"encoding/json"
	"slices"

	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/bench/internal/results"
)

// status is the part of status --json that a running campaign is followed by. Both binaries give it.
type status struct {
	Done       int `json:"done"`
	Workloads  int `json:"workloads"`
	Recoveries int `json:"recoveries"`
	Alarms     int `json:"alarms"`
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
		Done: s.Done, Workloads: s.Workloads, Recoveries: s.Recoveries, Alarms: s.Alarms}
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

// number returns a field of a result's last status, if it is there and is a number.
func number(r results.Result, field string) (value float64, ok bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(r.Status, &fields) != nil {
		return 0, false
	}
	err := json.Unmarshal(fields[field], &value)
	return value, err == nil
}
