package pipeline

import (
	"context"
	"sync"

	"github.com/powercut/powercut/internal/coverage"
)

// A tally gathers what the guests do for one call of Run.
type tally struct {
	hits    []coverage.Hit // guarded by the harvest
	resumed int
}

// A harvest is the code that a session's guests have run.
type harvest struct {
	mu sync.Mutex
	// seen has the points that a call of Run has been given.
	seen map[coverage.Point]bool
	// setUp is what has run outside any call of Run, such as in the making of a base image.
	setUp []coverage.Hit
}

// collect takes from a guest what it has run, so that none of it passes for the work of its next user.
func (s *Session) collect(g *guest) {
	if n := g.Overflows(); n > 0 {
		s.config.Log.Warnf("%d requests ran more code than coverage could note", n)
	}
	s.harvest.add(s.tally, g.Hits())
}

// add gives a tally, which is nil outside Run, the hits that no other has had.
func (h *harvest) add(to *tally, hits []coverage.Hit) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, hit := range hits {
		switch {
		case h.seen[hit.Point]:
		case to == nil:
			h.setUp = append(h.setUp, hit)
		default:
			h.seen[hit.Point] = true
			to.hits = append(to.hits, hit)
		}
	}
}

// SetUpHits returns the code that has run outside any call of Run since the last call.
func (s *Session) SetUpHits() []coverage.Hit {
	s.harvest.mu.Lock()
	defer s.harvest.mu.Unlock()
	hits := s.harvest.setUp
	s.harvest.setUp = nil
	return hits
}

// Release lets a later result have hits again, for when the workload that had them is of no use to a corpus.
func (s *Session) Release(hits []coverage.Hit) {
	s.harvest.mu.Lock()
	defer s.harvest.mu.Unlock()
	for _, hit := range hits {
		delete(s.harvest.seen, hit.Point)
	}
}

// Signal says what this kernel measures coverage by.
func (s *Session) Signal(ctx context.Context) (signal coverage.Signal, err error) {
	err = s.with(ctx, func(g *guest) (err error) {
		signal, err = g.Signal(ctx)
		return err
	})
	return signal, err
}
