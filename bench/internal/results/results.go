// Package results is what the search benchmark keeps of each campaign, as one JSON file.
package results

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/bench/internal/meter"
)

// Arm is a binary with its flags.
type Arm string

// The arms. Unguided is the current binary with --feedback off.
const (
	Baseline Arm = "baseline"
	Current  Arm = "current"
	Unguided Arm = "unguided"
)

// Setting is all that a result depends on, besides chance and the machine.
type Setting struct {
	Arm    Arm     `json:"arm"`
	FS     string  `json:"fs"`
	Seed   int     `json:"seed"`
	Binary string  `json:"binary"` // the start of its SHA-256
	Kernel string  `json:"kernel"` // as --kernel takes it
	Accel  string  `json:"accel"`
	Budget float64 `json:"budget"` // core-seconds
}

// Name is that of the result's file and of its campaign's folder.
func (s Setting) Name() string {
	return fmt.Sprintf("seed%d-%s-%s", s.Seed, s.FS, s.Arm)
}

// Result is one campaign.
type Result struct {
	Setting
	// Failure, if not empty, says why the campaign ended before its budget did.
	Failure   string     `json:"failure,omitempty"`
	Sightings []Sighting `json:"sightings,omitempty"`
	Samples   []Sample   `json:"samples,omitempty"`
	// Status is the last output of status --json within the budget.
	Status json.RawMessage `json:"status,omitempty"`
}

// Finding has the fields of a finding in status --json that tell one bug from another.
type Finding struct {
	Level        string `json:"level"`
	Kind         string `json:"kind"`
	Title        string `json:"title"`
	MkfsOpts     string `json:"mkfs_opts,omitempty"`
	MountOpts    string `json:"mount_opts,omitempty"`
	Device       string `json:"device,omitempty"`
	Disks        string `json:"disks,omitempty"`
	Workload     string `json:"workload"`
	NotMinimised bool   `json:"not_minimised,omitempty"`
}

// Sighting is a finding, and the core-seconds at which status first listed it.
type Sighting struct {
	Finding
	Seconds float64 `json:"core_seconds"`
}

// Sample is a campaign's counters at one time.
type Sample struct {
	meter.Reading
	Seconds    float64 `json:"core_seconds"`
	Done       int     `json:"done"`
	Workloads  int     `json:"workloads"`
	Operations int     `json:"operations"`
	Recoveries int     `json:"recoveries"`
}

// Last returns the last sample, or the zero one.
func (r Result) Last() Sample {
	if len(r.Samples) == 0 {
		return Sample{}
	}
	return r.Samples[len(r.Samples)-1]
}

// Save writes the result into the benchmark's folder. The file appears whole or not at all.
func (r Result) Save(out string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	path := filepath.Join(out, "results", r.Name()+".json")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(path+".part", text, 0o666); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}

// Load reads all results in the benchmark's folder, in the order of their names.
func Load(out string) ([]Result, error) {
	entries, err := os.ReadDir(filepath.Join(out, "results"))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var all []Result
	for _, entry := range entries {
		path := filepath.Join(out, "results", entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var r Result
		if err := json.Unmarshal(text, &r); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, r)
	}
	return all, nil
}
