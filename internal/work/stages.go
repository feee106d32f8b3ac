package work

import (
	"context"
	"sync"

	"github.com/powercut/powercut/internal/generator"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
)

// A stage is a session, and where its findings go.
type stage struct {
	session       *pipeline.Session
	out, incoming *report.Output
	namer         *generator.Generator
}

// stages has a stage for each variant in use.
// To prepare one takes a mkfs in a guest, so only jobs of that variant wait for it.
type stages struct {
	mu    sync.Mutex
	slots map[Variant]*slot
}

type slot struct {
	lock  chan struct{} // holds a value while stage is in use
	stage *stage
}

type preparer func(context.Context, Variant) (*stage, error)

// get returns a variant's stage, and calls prepare unless an earlier call has succeeded.
func (s *stages) get(ctx context.Context, v Variant, prepare preparer) (*stage, error) {
	slot := s.slot(v)
	select {
	case slot.lock <- struct{}{}:
		defer func() { <-slot.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if slot.stage == nil {
		slot.stage, err = prepare(ctx, v)
	}
	return slot.stage, err
}

func (s *stages) slot(v Variant) *slot {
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
func (s *stages) all() (all []*stage) {
	for _, slot := range s.slots {
		if slot.stage != nil {
			all = append(all, slot.stage)
		}
	}
	return all
}
