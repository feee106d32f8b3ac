package fake

import (
	"syscall"

	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/tree"
)

type refusing struct {
	unwanted func(block int64) bool
	refused  int
}

// RefuseReadAhead implements pool.Machine. This machine knows its own read-ahead, so it uses only rule.Unwanted.
func (m *Machine) RefuseReadAhead(rule qemuhook.ReadAhead) (stop func() (refused int)) {
	r := &refusing{unwanted: rule.Unwanted}
	m.refusing = r
	return func() int {
		m.refusing = nil
		return r.refused
	}
}

// readAhead does what Kernel.ReadsAhead and Kernel.OnRefusal ask of a mount.
func (m *Machine) readAhead(d *disk) *tree.Fault {
	if !m.kernel.ReadsAhead {
		return nil
	}
	for number := int64(1); number < firstData; number++ {
		if m.refusing == nil || !m.refusing.unwanted(number) {
			d.read(number)
			continue
		}
		m.refusing.refused++
		if m.kernel.OnRefusal != "" {
			m.log = append(m.log, m.kernel.OnRefusal)
			return &tree.Fault{Call: "mount", Errno: syscall.EIO}
		}
	}
	return nil
}
