package fake

import (
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/validfinder"
)

// A thread is an operation with "&" that has not returned.
type thread struct {
	protocol.Do
	result *validfinder.Result // nil until it has taken effect
}

// spawn runs an operation without "&" at once. One with "&" stays blocked until the host waits for it, and takes
// effect only then, unless the kernel has ThreadsFirst.
func (m *Machine) spawn(r protocol.Do, reply *protocol.Threads) {
	t := thread{Do: r}
	if !r.Op.Thread || m.kernel.ThreadsFirst {
		t.result = new(m.fs.observe(r))
	}
	if r.Op.Thread {
		m.threads = append(m.threads, t)
	} else {
		reply.Returned = []protocol.ThreadResult{{Index: r.Index, Result: *t.result}}
	}
}

// await lets the oldest thread return, unless an idle guest will do.
func (m *Machine) await(r protocol.Await, reply *protocol.Threads) {
	if r.OrIdle || len(m.threads) == 0 {
		return
	}
	t := m.threads[0]
	if m.threads = m.threads[1:]; t.result == nil {
		t.result = new(m.fs.observe(t.Do))
	}
	reply.Returned = []protocol.ThreadResult{{Index: t.Index, Result: *t.result}}
}
