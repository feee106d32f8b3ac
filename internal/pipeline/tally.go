package pipeline

import (
	"context"
	"sync"

	"github.com/powercut/powercut/internal/coverage"
)

// A tally gathers what the guests do for one call of Run. It is safe for concurrent use, and a nil one drops it.
type tally struct {
	mu      sync.Mutex
	hits    []coverage.Hit
	resumed int
}

func (t *tally) add(hits []coverage.Hit, resumed int) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.hits, t.resumed = append(t.hits, hits...), t.resumed+resumed
	}
}

// collect takes in what a guest has run, as far as no guest of the session has before.
func (s *Session) collect(ctx context.Context, g *guest) error {
	return nil
}

// Signal says what this kernel measures coverage by.
func (s *Session) Signal(ctx context.Context) (signal coverage.Signal, err error) {
	return coverage.None, nil
}
