package fake

import (
	"syscall"

	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/tree"
)

// refusing is the state of a disk that refuses read-ahead.
type refusing struct {
	unwanted func(block int64) bool
	refused  int
}

// Refused says whether the last mount was refused some read-ahead.
func (m *Machine) Refused() bool { return m.refusing.refused > 0 }

// RefuseReadAhead implements pool.Machine. This machine knows its own read-ahead, so it uses only rule.Unwanted.
func (m *Machine) RefuseReadAhead(rule qemuhook.ReadAhead) (stop func() (refused int)) {
	m.refusing = refusing{unwanted: rule.Unwanted}
	return func() int {
		m.refusing.unwanted = nil
		return m.refusing.refused
	}
}

// readAhead does what Kernel.ReadsAhead and Kernel.OnRefusal ask of a mount.
func (m *Machine) readAhead(d *disk) *tree.Fault {
	if !m.kernel.ReadsAhead {
		return nil
	}
	m.refusing.refused = 0
	for number := int64(1); number < firstData; number++ {
		if m.refusing.unwanted == nil || !m.refusing.unwanted(number) {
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
