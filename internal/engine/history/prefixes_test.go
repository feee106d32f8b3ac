package history

import (
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
)

// keysOf names each prefix of a workload whose operations are letters.
func keysOf(ops string) (keys []cache.Key) {
	for i := range ops {
		keys = append(keys, cache.KeyOf(ops[:i+1]))
	}
	return keys
}

func lineOf(ops string) line {
	l := line{bytes: int64(len(ops))}
	for i, key := range keysOf(ops) {
		l.checkpoints = append(l.checkpoints, checkpoint{key: key, done: i + 1})
	}
	return l
}

func TestPrefixCache(t *testing.T) {
	c := NewPrefixes(8)
	want := func(ops string, done int) {
		t.Helper()
		if got, ok := c.longest(keysOf(ops)); got.done != done || ok != (done > 0) {
			t.Errorf("%s resumes after %d operations, want %d", ops, got.done, done)
		}
	}
	c.add(lineOf("abcd"))
	c.add(lineOf("xyz"))
	want("xbcd", 1)
	want("bcd", 0)
	want("abce", 3)
	c.add(lineOf("mn")) // no room, and xyz was used longest ago
	want("xyz", 0)
	want("abcde", 4)
	c.add(lineOf("far too long"))
	want("far", 0)
	want("mn", 2)
}
