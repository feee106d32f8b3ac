package overlap

import (
	"slices"

	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// This file makes an order look like a run with no threads, so that the usual oracle can judge it.

// view returns the recording and the history of an order, for a power failure at a position. In them the
// operations stand in that order, and only those promises are left that had been made by then.
func (j *Judge) view(o order, pos int) (*record.Recording, *validfinder.History) {
	recording, history := *j.Recording, *o.history
	recording.Windows, recording.Results, history.Steps = nil, j.results(o), slices.Clone(history.Steps)
	recordedIDs := matchIDs(&history, recording.Results)
	for place, i := range o.indexes {
		promise := &history.Steps[place].Promise
		if !j.floats(i) {
			continue
		}
		// Where the operation was rerun, its path may have led to another file.
		sameFile := promise.Inode == "" || recordedIDs[promise.Inode] == j.Results[i].Subject
		if j.Spans[i].End >= pos || !j.Succeeded(i) || !sameFile {
			*promise = validfinder.Promise{}
		}
	}
	recording.Spans = j.spans(o, &history)
	return &recording, &history
}

// results returns those of the recording in an order, with only the IDs that are sure to be those of the rerun's files.
// They have no times either, since those of overlapping operations have no order.
func (j *Judge) results(o order) []validfinder.Result {
	results := make([]validfinder.Result, len(o.indexes))
	for place, i := range o.indexes {
		switch seen := j.Results[i]; {
		case j.floats(i), j.Doubt != "" && i >= j.DoubtFrom:
		case j.contested(i):
			results[place].Subject = seen.Subject
		default:
			results[place].Subject, results[place].Names = seen.Subject, seen.Names
		}
	}
	return results
}

// matchIDs gives the recording's ID for each of a history's, as far as it is known.
func matchIDs(history *validfinder.History, results []validfinder.Result) map[tree.ID]tree.ID {
	ids := map[tree.ID]tree.ID{}
	for id := range history.Initial.Inodes {
		ids[id] = id
	}
	for place, step := range history.Steps {
		for k, id := range results[place].Touched() {
			if id != "" && k < len(step.Touched) {
				ids[step.Touched[k]] = id
			}
		}
	}
	return ids
}

// spans returns those of an order, stretched so that starts and returns both ascend. An operation counts as started
// once any later one has, and as returned only once all earlier ones have. Both err towards allowing more.
func (j *Judge) spans(o order, history *validfinder.History) []record.Span {
	spans, start, end := make([]record.Span, len(o.indexes)), len(j.Log), 0
	for place, i := range slices.Backward(o.indexes) {
		start = min(start, j.Spans[i].Start)
		spans[place] = record.Span{Start: start, Errno: j.Spans[i].Errno}
	}
	for place, i := range o.indexes {
		// One that changes and promises nothing must not hold back the promises after it.
		end = max(end, spans[place].Start)
		if !j.floats(i) || history.Steps[place].Promise.Scope != validfinder.Nothing {
			end = max(end, j.Spans[i].End)
		}
		spans[place].End = end
	}
	return spans
}
