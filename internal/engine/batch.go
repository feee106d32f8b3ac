package engine

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/powercut/powercut/statex"
)

// Watcher is told how a batch goes. Its methods are called from several goroutines at once.
type Watcher interface {
	// Progress is first called with the zero Progress, when a workload starts.
	Progress(index int, so statex.Progress)
	// Done gets each item, with its Result or its Err. An error from it ends the batch.
	Done(ctx context.Context, index int, item Item) error
}

// RunAll keeps every guest busy: with a workload each while there are enough, and then with several for one.
func RunAll(ctx context.Context, s *Setup, items []Item, watcher Watcher) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(s.Pool.Size())
	for i, it := range items {
		running.Go(func() error {
			if it.Err == nil && ctx.Err() == nil {
				effort := s.Effort
				effort.Progress = func(so statex.Progress) { watcher.Progress(i, so) }
				// Recoveries that run side by side cannot spare each other, so they pay only where a guest would idle.
				if len(items)-i <= s.Pool.Size() {
					effort.Workers = s.Pool.Size()
				}
				effort.Progress(statex.Progress{})
				it.Result, it.Err = Run(ctx, s.Pool, s.Target, it.Workload, effort)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return watcher.Done(ctx, i, it)
		})
	}
	return running.Wait()
}
