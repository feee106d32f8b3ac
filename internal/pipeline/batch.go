package pipeline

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
func (s *Session) RunAll(ctx context.Context, items []Item, watcher Watcher) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(s.config.Jobs)
	for i, it := range items {
		running.Go(func() error {
			if it.Err == nil && ctx.Err() == nil {
				// Recoveries that run side by side cannot spare each other, so they pay only where a guest would idle.
				workers := 1
				if len(items)-i <= s.config.Jobs {
					workers = s.config.Jobs
				}
				watcher.Progress(i, statex.Progress{})
				it.Result, it.Err = s.Run(ctx, it.Workload, workers, func(so statex.Progress) { watcher.Progress(i, so) })
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return watcher.Done(ctx, i, it)
		})
	}
	return running.Wait()
}
