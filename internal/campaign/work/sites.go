package work

import (
	"context"
	"sync"

	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
)

// A site is a target, and where its findings go.
type site struct {
	target        *target.Target
	out, incoming *report.Output
	namer         *generator.Generator
}

// sites has a site for each variant in use.
// To prepare one takes a mkfs in a guest, so only jobs of that variant wait for it.
type sites struct {
	mu    sync.Mutex
	slots map[Variant]*slot
}

type slot struct {
	lock chan struct{} // holds a value while site is in use
	site *site
}

type preparer func(context.Context, Variant) (*site, error)

// get returns a variant's site, and calls prepare unless an earlier call has succeeded.
func (s *sites) get(ctx context.Context, v Variant, prepare preparer) (*site, error) {
	slot := s.slot(v)
	select {
	case slot.lock <- struct{}{}:
		defer func() { <-slot.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if slot.site == nil {
		slot.site, err = prepare(ctx, v)
	}
	return slot.site, err
}

func (s *sites) slot(v Variant) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots == nil {
		s.slots = map[Variant]*slot{}
	}
	if s.slots[v] == nil {
		s.slots[v] = &slot{lock: make(chan struct{}, 1)}
	}
	return s.slots[v]
}

// all is for when no call of get is under way.
func (s *sites) all() (all []*site) {
	for _, slot := range s.slots {
		if slot.site != nil {
			all = append(all, slot.site)
		}
	}
	return all
}
