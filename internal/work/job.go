// Package work is the seam between a campaign and the guests that serve it. A Job and its
// Outcome are plain values, so it makes no difference to a campaign where the job is done.
package work

import (
	"context"

	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// Executor does jobs, several at once. An error means that it cannot go on; what goes wrong with one job is in its Outcome.
type Executor interface {
	Do(ctx context.Context, job Job) (Outcome, error)
}

// Task is what is to be done with a workload.
type Task string

// The tasks.
const (
	Screen Task = "screen" // explore it, and only name what is wrong
	Run    Task = "run"    // explore it, and confirm and keep each finding, as the command of that name does
	Triage Task = "triage" // find the job's Title in it again; minimise, confirm and keep that
)

// Input is a workload and the disk that it starts from.
type Input struct {
	Variant Variant
	// Base is operations that make the base image out of a fresh one. It may be empty.
	Base string
	Text string
}

// Variant is options of the spec's, which go before the user's own.
type Variant struct{ Mkfs, Mount string }

// Job is one task on one workload.
type Job struct {
	Task Task
	Name string
	Input
	Title string
}

// Trouble says why a job has no verdict.
type Trouble string

// The troubles.
const (
	Refused  Trouble = "refused"  // the workload cannot be judged: an operation fails, or not in every run
	Unusable Trouble = "unusable" // the variant does not work with this kernel, these tools or the user's options
	Failed   Trouble = "failed"   // the tool did
)

// Outcome is what came of a job.
type Outcome struct {
	Trouble Trouble
	Error   string
	// Verdict is nil if there is Trouble, unless there were findings before it. Each finding that is kept has its Dir.
	Verdict *report.Verdict
	Text    string // the verdict for people
	// Input is the job's, or for Triage the minimised one. Only the operations that failed have a "?".
	Input Input
	// Operations has one entry for each of Input.Text, if all of them ran.
	Operations []Operation
	// Hits includes each point that no earlier job of this executor has had.
	Hits []coverage.Hit
	// Needed counts the operations that valid states were needed for, Resumed those that the prefix cache spared.
	Needed, Resumed int
}

// Operation is how one operation went.
type Operation struct {
	Name      string // its verb, or its ioctl
	Succeeded bool
}

// Symptom is what a finding shows, without where.
type Symptom struct {
	Level specs.Level   `json:"level"`
	Kind  verifier.Kind `json:"kind"`
	Title string        `json:"title"`
}

// Symptoms lists the findings, the gravest first.
func (o Outcome) Symptoms() (symptoms []Symptom) {
	if o.Verdict == nil {
		return nil
	}
	for _, f := range o.Verdict.Findings {
		symptoms = append(symptoms, Symptom{f.Level, f.Kind, f.Title})
	}
	return symptoms
}
