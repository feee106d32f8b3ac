package work

import (
	"context"
	"sync"

	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
)

// A prepared is a target that is ready to run workloads, with the folders for its findings.
type prepared struct {
	target        *target.Target
	out, incoming *report.Output
	namer         *generator.Generator
}

// A targetCache has a prepared target for each variant in use.
// To prepare one takes a mkfs in a guest, so only the jobs of that variant wait for it.
type targetCache struct {
	mu      sync.Mutex
	entries map[Variant]*cacheEntry
}

type cacheEntry struct {
	lock     chan struct{} // holds a value while prepared is read or set
	prepared *prepared
}

type preparer func(context.Context, Variant) (*prepared, error)

// get returns a variant's target, and calls prepare unless an earlier call has succeeded.
func (c *targetCache) get(ctx context.Context, v Variant, prepare preparer) (*prepared, error) {
	entry := c.entry(v)
	select {
	case entry.lock <- struct{}{}:
		defer func() { <-entry.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if entry.prepared == nil {
		entry.prepared, err = prepare(ctx, v)
	}
	return entry.prepared, err
}

func (c *targetCache) entry(v Variant) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[Variant]*cacheEntry{}
	}
	if c.entries[v] == nil {
		c.entries[v] = &cacheEntry{lock: make(chan struct{}, 1)}
	}
	return c.entries[v]
}

// all returns each prepared target. No call of get may be under way.
func (c *targetCache) all() (all []*prepared) {
	for _, entry := range c.entries {
		if entry.prepared != nil {
			all = append(all, entry.prepared)
		}
	}
	return all
}
