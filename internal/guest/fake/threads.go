package fake

import (
	"runtime"
	"slices"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/validfinder"
)

// fakefs has one lock. So while an operation waits for a held request, all others are blocked.
// An operation with "&" returns only when the host waits for it, the oldest first.

// A thread is an operation that has not returned.
type thread struct {
	protocol.Do
	started bool
	result  chan validfinder.Result // has one once the operation has taken effect
}

func (m *Machine) spawn(r protocol.Do, reply *protocol.Threads) {
	m.threads = append(m.threads, &thread{Do: r, result: make(chan validfinder.Result, 1)})
	m.await(protocol.Await{OrIdle: true}, reply)
}

func (m *Machine) await(r protocol.Await, reply *protocol.Threads) {
	for _, t := range m.threads {
		if (t.started || !t.Op.Thread || m.kernel.ThreadsFirst) && !m.advance(t) {
			return
		}
	}
	next := slices.IndexFunc(m.threads, func(t *thread) bool { return !t.Op.Thread })
	if next < 0 && (r.OrIdle || len(m.threads) == 0) {
		return
	}
	next = max(next, 0)
	if t := m.threads[next]; m.advance(t) {
		m.threads = slices.Delete(m.threads, next, next+1)
		reply.Returned = []protocol.ThreadResult{{Index: t.Index, Result: <-t.result}}
	}
}

// advance runs an operation until it has taken effect, or else waits for a held request.
func (m *Machine) advance(t *thread) (done bool) {
	if !t.started {
		t.started = true
		go func() { t.result <- m.fs.observe(t.Do) }()
	}
	for len(t.result) == 0 && m.recorded.recording.Held() == 0 {
		runtime.Gosched()
	}
	return len(t.result) > 0
}
