package pool

import (
	"maps"
	"sync"
	"time"

	"github.com/powercut/powercut/internal/guest/protocol"
)

// Stats counts the recoveries on the machines of a pool.
type Stats struct {
	// Recoveries counts all of them, confirmations and audits too, and Recalled those whose checker the memo spared.
	Recoveries, Recalled int
	// Phases is the time that they have spent on each kind of request.
	Phases map[protocol.Action]time.Duration
}

// Meter sums up Stats. It is safe for concurrent use.
type Meter struct {
	mu    sync.Mutex
	stats Stats
}

// AddRecovery counts one.
func (m *Meter) AddRecovery(phases map[protocol.Action]time.Duration, recalled bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stats.Phases == nil {
		m.stats.Phases = map[protocol.Action]time.Duration{}
	}
	for action, took := range phases {
		m.stats.Phases[action] += took
	}
	m.stats.Recoveries++
	if recalled {
		m.stats.Recalled++
	}
}

// Stats returns the sums so far.
func (m *Meter) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	stats := m.stats
	stats.Phases = maps.Clone(stats.Phases)
	return stats
}
