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
	mu   sync.Mutex
	seen map[coverage.Point]bool
}

// collect gives the call of Run what a guest has run, as far as none of the session has before.
// Outside such a call the guest keeps it, for the next.
func (s *Session) collect(g *guest) {
	if s.tally == nil {
		return
	}
	if n := g.Overflows(); n > 0 {
		s.config.Log.Warnf("%d requests ran more code than coverage could note", n)
	}
	s.harvest.mu.Lock()
	defer s.harvest.mu.Unlock()
	for _, hit := range g.Hits() {
		if !s.harvest.seen[hit.Point] {
			s.harvest.seen[hit.Point] = true
			s.tally.hits = append(s.tally.hits, hit)
		}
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
