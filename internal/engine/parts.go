package engine

import (
	"context"
	"time"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/recrash"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/workload"
)

// This file is Run, Screen and Verify for a workload with crash lines or other mount options.

// inParts is Run if try is nil.
func inParts(ctx context.Context, p *pool.Pool, t *target.Target, w *workload.Workload, effort Effort,
	try func(*driver.Guests, screen.Subject) (explore.Exploration, error)) (*Result, error) {
	return onCourse(p, w, effort, func(c *recrash.Course) (recrash.Outcome, error) {
		c.Screen = try
		return c.Run(ctx, t, w)
	})
}

func verifyParts(ctx context.Context, p *pool.Pool, screened *Result, effort Effort) (*Result, error) {
	return onCourse(p, screened.Workload, effort, func(c *recrash.Course) (recrash.Outcome, error) {
		return c.Verify(ctx, recrash.Outcome{Exploration: screened.Exploration, Trail: screened.Trail})
	})
}

func onCourse(p *pool.Pool, w *workload.Workload, effort Effort,
	follow func(*recrash.Course) (recrash.Outcome, error)) (*Result, error) {
	began, guests, r := time.Now(), driver.ForJob(p), NewResult(w, effort)
	o, err := follow(&recrash.Course{Pool: p, Guests: guests, Effort: effort.Effort, Histories: effort.Histories})
	r.Exploration, r.Trail, r.Resumed = o.Exploration, o.Trail, o.Resumed
	r.Finish(guests, began, err)
	return r, err
}

// Cuts returns the power failures at the crash lines before the finding that a result of Of is about.
func (r *Result) Cuts() []recrash.Cut {
	if r.Part == nil {
		return nil
	}
	return r.Part.Cuts
}
