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
	config Config
	start  func(context.Context) (*vm.Guest, error)
	tokens chan struct{}
	stats  meter

	mu   sync.Mutex
	idle []*guest
}

func newPool(config Config, start func(context.Context) (*vm.Guest, error)) *pool {
	return &pool{config: config, start: start, tokens: make(chan struct{}, config.Jobs)}
}

// lend runs work on a guest, and again on another if that one is lost.
// A guest is used again only if work succeeds and has not spoilt it.
func (p *pool) lend(ctx context.Context, fresh bool, work func(*guest) error) (err error) {
	select {
	case p.tokens <- struct{}{}:
		defer func() { <-p.tokens }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for range attempts {
		if err = p.try(ctx, fresh, work); !errors.Is(err, vm.ErrLost) {
			break
		}
		p.config.Log.WithError(err).Warn("replacing a guest")
		fresh = true
	}
	return err
}

func (p *pool) try(ctx context.Context, fresh bool, work func(*guest) error) error {
	g := p.take()
	if g != nil && fresh {
		g.Close()
	}
	if g == nil || fresh {
		machine, err := p.start(ctx)
		if err != nil {
			return err
		}
		g = &guest{Guest: machine, Export: machine.Export, log: p.config.Log, stats: &p.stats}
	}
	err := work(g)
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

// take returns the guest that was used last, whose code QEMU has translated most of, or nil.
func (p *pool) take() (g *guest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		g, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	return g
}

// close ends the guests, of which none may be lent out.
func (p *pool) close() {
	for g := p.take(); g != nil; g = p.take() {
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
