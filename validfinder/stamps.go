package validfinder

import (
	"slices"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// Stamp is the mtime and the ctime of a regular file just after an operation. It is zero for any other file.
type Stamp struct{ Modified, Changed tree.Time }

// Stamping is what an operation can do to modification times.
type Stamping uint8

// The ways to change a modification time.
const (
	StampsItsFiles Stamping = iota // the files that it has open may get the current time
	StampsLater                    // its file may get the current time until it is synced: see mmap(2)
	SetsStamp                      // its file has got the time that it asked for
	StampsAnyFile                  // its spec sets it no limit
)

func stampingOf(op workload.Op, result Result) Stamping {
	switch e := op.Effect(); {
	case e.Attribute == workload.SetsTimes && result.Errno == 0:
		return SetsStamp
	case e.Mapped:
		return StampsLater
	case e.FromSpec && op.Call.Changes == "":
		return StampsAnyFile
	}
	return StampsItsFiles
}

// WithStamps returns a copy of h with the times that some run of its workload saw, which has a result for each step.
// Every run has other times, so a recovered tree can be compared only with those of the run that wrote its disk.
func (h *History) WithStamps(results []Result) *History {
	stamped := *h
	stamped.Steps = slices.Clone(h.Steps)
	for i := range min(len(results), len(h.Steps)) {
		stamped.Steps[i].Stamps = results[i].Stamps
	}
	return &stamped
}
