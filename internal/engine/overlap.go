package engine

import (
	"context"
	"time"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/overlap"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// overlapping is Run or, with try, live for a workload with threads or holds.
// Its valid states depend on what the recording saw, so they always come from reruns that follow it.
func overlapping(ctx context.Context, p *pool.Pool, t *target.Target, w *workload.Workload, effort Effort,
	try func(*driver.Guests, screen.Subject) (explore.Exploration, error)) (result *Result, err error) {
	began, guests, result := time.Now(), driver.ForJob(p), NewResult(w, effort)
	defer func() { result.Finish(guests, began, err) }()
	racing, script := t.Shaped(pool.Shape{SMP: true, Overlap: true}), record.Workload(w)
	recording, findings, err := record.Record(ctx, guests, racing, script)
	if err != nil {
		return result, err
	} else if len(findings) > 0 {
		return result, result.AddWithoutCrash(ctx, guests, racing, effort, findings, record.Trial(t, script))
	}
	judge, failed, err := overlap.Find(t, w, recording, func(order *workload.Workload) (history.Found, error) {
		return effort.Histories.Find(ctx, guests, t, order)
	})
	if err != nil {
		return result, err
	} else if failed != nil {
		return result, result.AddWithoutCrash(ctx, guests, t, effort, failed.Findings, history.Trial(t, failed.Order))
	}
	if result.Overlap = judge; try == nil {
		return result, result.explore(ctx, guests, explore.Subject{Target: t, Recording: recording, Judge: judge},
			effort, judge.SyncPositions())
	}
	result.Exploration, err = try(guests, screen.Subject{Target: t, Ops: w.Ops, Recording: recording,
		Watched: &validfinder.Watched{History: judge.History()}, Own: judge})
	return result, err
}
