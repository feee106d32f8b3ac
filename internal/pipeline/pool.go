package pipeline

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/vm"
)

// attempts is how often a piece of work is tried when QEMU is lost under it.
const attempts = 3

// mostLoans retires a guest, whose QEMU grows with the code that it translates and the memory that the guest touches.
const mostLoans = 2000

// A pool lends out at most Config.Jobs guests, and starts each when it is first needed.
type pool struct {
	config   Config
	launcher *launcher
	tokens   chan struct{}
	stats    meter

	mu   sync.Mutex
	idle []idleGuest
}

// An idleGuest knows the launcher's generation at its start.
type idleGuest struct {
	*guest
	generation int64
}

// An origin says which guests will do for a piece of work.
type origin int

const (
	reused origin = iota // any
	fresh                // one that has done nothing yet
	booted               // one that was not restored either
)

func newPool(config Config, launcher *launcher) *pool {
	return &pool{config: config, launcher: launcher, tokens: make(chan struct{}, config.Jobs)}
}

// lend runs work on a guest, and again on another if that one is lost.
// A guest is used again only if work succeeds and has not spoilt it.
func (p *pool) lend(ctx context.Context, from origin, work func(*guest) error) (err error) {
	select {
	case p.tokens <- struct{}{}:
		defer func() { <-p.tokens }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for range attempts {
		if err = p.try(ctx, from, work); !errors.Is(err, vm.ErrLost) {
			break
		}
		p.config.Log.WithError(err).Warn("replacing a guest")
		from = max(from, fresh)
	}
	return err
}

func (p *pool) try(ctx context.Context, from origin, work func(*guest) error) error {
	generation := p.launcher.generation()
	g, ok := p.take()
	if ok && (from != reused || g.generation != generation) {
		g.Close()
		ok = false
	}
	if !ok {
		machine, err := p.launcher.start(ctx, from)
		if err != nil {
			return err
		}
		g = idleGuest{&guest{Guest: machine, Export: machine.Export, log: p.config.Log, stats: &p.stats}, generation}
	}
	err := work(g.guest)
	if g.loans++; err != nil || g.spoilt || g.loans == mostLoans {
		g.Close()
		return err
	}
	g.Load(nil) // lets go of the state and of the writes to it
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, g)
	return nil
}

// take returns the guest that was used last, whose code QEMU has translated most of.
func (p *pool) take() (g idleGuest, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		g, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	return g, g.guest != nil
}

// close ends the guests, of which none may be lent out.
func (p *pool) close() {
	for g, ok := p.take(); ok; g, ok = p.take() {
		g.Close()
	}
}

// Stats counts what the guests of a session have done.
type Stats struct {
	// Recoveries counts all of them, confirmations and audits too, and Recalled those whose checker the memo spared.
	Recoveries, Recalled int
	// Phases is the time that recoveries have spent on each of the agent's actions.
	Phases map[agent.Action]time.Duration
}

type meter struct {
	mu    sync.Mutex
	stats Stats
}

func (m *meter) add(change func(*Stats)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stats.Phases == nil {
		m.stats.Phases = map[agent.Action]time.Duration{}
	}
	change(&m.stats)
}

func (m *meter) snapshot() (stats Stats) {
	m.add(func(s *Stats) {
		stats = *s
		stats.Phases = maps.Clone(s.Phases)
	})
	return stats
}
