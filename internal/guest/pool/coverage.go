package pool

import (
	"sync"

	"github.com/powercut/powercut/internal/guest/coverage"
)

// Coverage gives each point of the kernel's code to the first workload that runs it, on whichever machine.
// Its zero value has seen none. It is safe for concurrent use.
type Coverage struct {
	mu      sync.Mutex
	claimed map[coverage.Point]bool
	setUp   []coverage.Hit
}

// Claim returns those of a workload's hits that no other has claimed.
func (c *Coverage) Claim(hits []coverage.Hit) (first []coverage.Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claimed == nil {
		c.claimed = map[coverage.Point]bool{}
	}
	for _, hit := range hits {
		if !c.claimed[hit.Point] {
			c.claimed[hit.Point], first = true, append(first, hit)
		}
	}
	return first
}

// Release lets a later workload claim hits again, for when the one that had them is of no use to a corpus.
func (c *Coverage) Release(hits []coverage.Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hit := range hits {
		delete(c.claimed, hit.Point)
	}
}

// AddSetUp notes hits that are no workload's, such as those of making a base image. A workload may still claim them.
func (c *Coverage) AddSetUp(hits []coverage.Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hit := range hits {
		if !c.claimed[hit.Point] {
			c.setUp = append(c.setUp, hit)
		}
	}
}

// TakeSetUp returns those that were added since the last call.
func (c *Coverage) TakeSetUp() (hits []coverage.Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hits, c.setUp = c.setUp, nil
	return hits
}
