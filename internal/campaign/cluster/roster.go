package cluster

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/powercut/powercut/internal/campaign/work"
)

const (
	// MaxJobs is the most guests that one worker has.
	MaxJobs    = 256
	maxWorkers = 4096
	// rateWindow is the time over which a worker's rate is averaged, with older results counting less.
	rateWindow = time.Minute
	// remembered is how long a worker that is gone is still listed.
	remembered = time.Hour
)

// A roster is what a coordinator knows of its workers. It is safe for concurrent use.
type roster struct {
	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	beat
	joined, heard, counted time.Time
	done                   int64
	recent                 float64 // the jobs done, each weighted less as it gets older
}

// noteBeat records a heartbeat, and says whether the worker's health has changed.
func (r *roster) noteBeat(data []byte, now time.Time) (b beat, changed bool) {
	if json.Unmarshal(data, &b) != nil {
		return beat{}, false
	}
	b.Name, b.Why = fmt.Sprintf("%.100s", b.Name), fmt.Sprintf("%.300s", b.Why)
	b.Health = work.Health(fmt.Sprintf("%.20s", b.Health))
	b.Jobs = min(max(b.Jobs, 0), MaxJobs)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[string]*member{}
	}
	if r.members[b.Name] == nil && len(r.members) < maxWorkers {
		r.members[b.Name] = &member{joined: now, counted: now}
	}
	if m := r.members[b.Name]; m != nil {
		changed, m.beat, m.heard = m.Health != b.Health, b, now
	}
	return b, changed
}

func faded(age time.Duration) float64 { return math.Exp(-age.Seconds() / rateWindow.Seconds()) }

func (r *roster) count(name string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[name]; m != nil {
		m.done, m.recent, m.counted = m.done+1, m.recent*faded(now.Sub(m.counted))+1, now
	}
}

func (r *roster) list(now time.Time) (all []work.Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.members, func(_ string, m *member) bool { return now.Sub(m.heard) > remembered })
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		m := r.members[name]
		w := work.Worker{Name: name, Jobs: m.Jobs, Health: m.Health, Why: m.Why, Done: m.done}
		if (m.Health == work.Starting || m.Health == work.Working) && now.Sub(m.heard) > heartbeatTimeout {
			w.Health = work.Silent
		}
		// The window is shorter for a worker that has only just joined.
		w.Rate = m.recent * faded(now.Sub(m.counted)) / max(rateWindow.Seconds()*(1-faded(now.Sub(m.joined))), 1)
		all = append(all, w)
	}
	return all
}
