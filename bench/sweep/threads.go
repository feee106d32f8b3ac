package main

import (
	"fmt"

	"github.com/powercut/powercut/internal/engine"
)

// A threadTally sums up the workloads that have threads or holds.
type threadTally struct{ workloads, holds, reached, blocked, orders, doubted int }

func (t *threadTally) add(r *engine.Result) {
	if r.Overlap == nil || r.Recording == nil {
		return
	}
	t.workloads, t.orders = t.workloads+1, t.orders+r.Overlap.Tried
	if r.Overlap.Doubt != "" {
		t.doubted++
		fmt.Printf("%s: judged only in part: %s\n%s", r.Workload.Name, r.Overlap.Doubt, r.Workload)
	}
	for _, w := range r.Recording.Windows {
		if w.Hold == nil {
			continue
		}
		if t.holds++; w.Hold.Reached {
			t.reached++
		}
		if w.Hold.Blocked {
			t.blocked++
		}
	}
}

func (t *threadTally) print() {
	if t.workloads > 0 {
		fmt.Printf("== %d with threads: %d orders rerun, %d judged only in part; "+
			"%d holds, %d reached, %d ended by a blocked operation\n",
			t.workloads, t.orders, t.doubted, t.holds, t.reached, t.blocked)
	}
}
