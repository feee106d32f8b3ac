package pipeline

import (
	"slices"
	"sync"

	"github.com/powercut/powercut/internal/cache"
)

// A checkpoint is a rerun at one of its clean unmounts. It is immutable.
type checkpoint struct {
	key     cache.Key
	done    int              // operations
	blocks  map[int64][]byte // over the base image
	clock   int64
	answers []answer
}

// A line is the checkpoints of one rerun. They share their blocks, so they are dropped together.
type line struct {
	checkpoints []checkpoint
	bytes       int64
}

// A prefixCache keeps the lines that were used last. It is safe for concurrent use.
type prefixCache struct {
	limit int64

	mu    sync.Mutex
	lines []line // the last used is last
	bytes int64
}

func newPrefixCache(limit int64) *prefixCache { return &prefixCache{limit: limit} }

// longest returns the checkpoint with the last of keys that has one. keys[i] names a prefix of i+1 operations.
func (c *prefixCache) longest(keys []cache.Key) (best checkpoint, ok bool) {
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
func (c *prefixCache) add(l line) {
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
