package vm

import "github.com/powercut/powercut/internal/guest/coverage"

// Coverage returns the points that the guest has run for the first time since the last call. They come with
// the agent's replies, so this asks nothing of the guest. overflows counts the requests that ran more code than
// the kernel could note. A point that was missed that way is reported when it next runs.
func (g *Guest) Coverage() (hits []coverage.Hit, overflows int) {
	hits, overflows = g.hits, g.overflows
	g.hits, g.overflows = nil, 0
	return hits, overflows
}
