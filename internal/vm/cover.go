package vm

import (
	"context"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/coverage"
)

// Signal says how the guest measures coverage. Without Config.Cover, it does not.
func (g *Guest) Signal(ctx context.Context) (coverage.Signal, error) {
	reply, err := g.Call(ctx, agent.Request{Action: agent.Signal})
	return reply.Signal, err
}

// Hits returns the points that the guest has run for the first time since the last call.
// They come with the agent's replies, so this asks nothing of the guest.
func (g *Guest) Hits() []coverage.Hit {
	hits := g.hits
	g.hits = nil
	return hits
}

// Overflows counts the requests, since the last call, that ran more code than the kernel could
// note. A point that was missed that way is reported when it next runs.
func (g *Guest) Overflows() int {
	n := g.overflows
	g.overflows = 0
	return n
}
