package work

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
)

// idleBases is how many targets with a base are kept while no job uses them. Each has its image in a temporary file.
const idleBases = 6

// A prepared is a target that is ready to run workloads, with the folders for its findings.
type prepared struct {
	target        *target.Target
	out, incoming *report.Output
	namer         *generator.Generator
	sharesBase    bool // with another target, which closes it
}

// A disk is what an input starts from.
type disk struct {
	variant Variant
	base    string
}

// A targetCache has a prepared target for each variant in use, and for the bases that were used last.
// To prepare one takes work in a guest, so only the jobs that need it wait for it.
type targetCache struct {
	mu      sync.Mutex
	entries []*cacheEntry // the one that was asked for last is last
}

type cacheEntry struct {
	disk
	users    int
	lock     chan struct{} // holds a value while prepared is read or set
	prepared *prepared
}

// A preparer makes targets and lets go of them.
type preparer struct {
	prepare func(context.Context) (*prepared, error)
	release func(*prepared) error
}

// with calls use with the target for a disk, which it prepares unless the cache has it.
func (c *targetCache) with(ctx context.Context, d disk, p preparer, use func(*prepared) error) error {
	entry := c.enter(d)
	ready, err := entry.get(ctx, p)
	if err == nil {
		err = use(ready)
	}
	for _, old := range c.leave(entry) {
		err = errors.Join(err, p.release(old))
	}
	return err
}

func (e *cacheEntry) get(ctx context.Context, p preparer) (_ *prepared, err error) {
	select {
	case e.lock <- struct{}{}:
		defer func() { <-e.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if e.prepared == nil {
		e.prepared, err = p.prepare(ctx)
	}
	return e.prepared, err
}

func (c *targetCache) enter(d disk) *cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := &cacheEntry{disk: d, lock: make(chan struct{}, 1)}
	if i := slices.IndexFunc(c.entries, func(e *cacheEntry) bool { return e.disk == d }); i >= 0 {
		entry = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	entry.users++
	c.entries = append(c.entries, entry)
	return entry
}

// leave ends a use of an entry, and returns the targets that the cache then has no room for.
func (c *targetCache) leave(entry *cacheEntry) (dropped []*prepared) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.users--
	idle := 0
	for i := len(c.entries) - 1; i >= 0; i-- {
		e := c.entries[i]
		if e.base == "" || e.users > 0 {
			continue
		}
		if idle++; idle <= idleBases {
			continue
		}
		c.entries = slices.Delete(c.entries, i, i+1)
		if e.prepared != nil {
			dropped = append(dropped, e.prepared)
		}
	}
	return dropped
}

// all returns each prepared target. No call of with may be under way.
func (c *targetCache) all() (all []*prepared) {
	for _, entry := range c.entries {
		if entry.prepared != nil {
			all = append(all, entry.prepared)
		}
	}
	return all
}

// varied returns the target of a variant, which lasts as long as r.
func (r *Runner) varied(ctx context.Context, v Variant) (varied *prepared, err error) {
	vary := preparer{func(ctx context.Context) (*prepared, error) { return r.prepare(ctx, v) }, r.release}
	err = r.targets.with(ctx, disk{variant: v}, vary, func(p *prepared) error {
		varied = p
		return nil
	})
	return varied, err
}

// on calls use with the target that an input starts from.
func (x *execution) on(ctx context.Context, in Input, use func(*prepared) error) error {
	p, err := x.varied(ctx, in.Variant)
	if err != nil {
		return err
	}
	if in.Base == "" {
		return use(p)
	}
	derive := preparer{func(ctx context.Context) (*prepared, error) { return x.derive(ctx, p, in.Base) }, x.release}
	return x.targets.with(ctx, disk{in.Variant, in.Base}, derive, use)
}

// derive returns p with the image that the operations of a base leave.
func (x *execution) derive(ctx context.Context, p *prepared, base string) (*prepared, error) {
	w, err := x.parse(base)
	if err != nil {
		return nil, err
	}
	t, err := p.target.AfterOps(ctx, x.setup.Pool, w.Ops)
	if err != nil {
		return nil, err
	}
	recipe := p.out.Recipe
	recipe.BaseOps = base
	return x.newPrepared(t, recipe, p.namer), nil
}
