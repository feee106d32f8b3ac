package minimiser

import (
	"iter"
	"slices"

	"github.com/powercut/powercut/workload"
)

// fewerThreads yields workloads in which less overlaps: with no window at all,
// without one window, without one "&", and with a hold of the first request.
func fewerThreads(ops []workload.Op) iter.Seq[[]workload.Op] {
	return func(yield func([]workload.Op) bool) {
		windows := workload.Windows(ops)
		if len(windows) == 0 || !yield(workload.Sequential(ops)) {
			return
		}
		for _, w := range slices.Backward(windows) {
			if !yield(slices.Concat(ops[:w.First], workload.Sequential(ops[w.First:w.Last+1]), ops[w.Last+1:])) {
				return
			}
		}
		for i, op := range slices.Backward(ops) {
			plainer := op
			if plainer.Thread = false; op.Verb == workload.Hold {
				plainer.Count = 0
			}
			if plainer != op && !yield(slices.Concat(ops[:i], []workload.Op{plainer}, ops[i+1:])) {
				return
			}
		}
	}
}
