package history

import (
	"context"
	"slices"
	"sync"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/workload"
)

// A checkpoint is a rerun at one of its clean unmounts. It is immutable.
type checkpoint struct {
	key     cache.Key
	done    int              // operations
	blocks  map[int64][]byte // over the base image
	clock   protocol.Clock
	answers []answer
}

// A line is the checkpoints of one rerun. They share their blocks, so they are dropped together.
type line struct {
	checkpoints []checkpoint
	bytes       int64
}

// Prefixes is the Source for workloads that begin as earlier ones did, such as mutants.
// It keeps in memory the checkpoints of the reruns that were used last.
type Prefixes struct {
	limit int64

	mu    sync.Mutex
	lines []line // the last used is last
	bytes int64
}

// NewPrefixes returns one that holds at most limit bytes.
func NewPrefixes(limit int64) *Prefixes { return &Prefixes{limit: limit} }

// Find implements Source.
func (c *Prefixes) Find(ctx context.Context, guests *driver.Guests, t *target.Target,
	w *workload.Workload) (Found, error) {
	return rerun(ctx, guests, t, w, c)
}

// longest returns the checkpoint with the last of keys that has one. keys[i] names a prefix of i+1 operations.
func (c *Prefixes) longest(keys []cache.Key) (best checkpoint, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := -1
	for i, l := range c.lines {
		for _, point := range l.checkpoints {
			if point.done > best.done && point.done <= len(keys) && keys[point.done-1] == point.key {
				best, at = point, i
			}
		}
	}
	if at >= 0 {
		used := c.lines[at]
		c.lines = append(slices.Delete(c.lines, at, at+1), used)
	}
	return best, at >= 0
}

// add does nothing to a nil cache.
func (c *Prefixes) add(l line) {
	if c == nil || len(l.checkpoints) == 0 || l.bytes > c.limit {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines, c.bytes = append(c.lines, l), c.bytes+l.bytes
	for c.bytes > c.limit {
		c.bytes -= c.lines[0].bytes
		c.lines = slices.Delete(c.lines, 0, 1)
	}
}
