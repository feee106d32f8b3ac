package fake

import (
	"slices"
	"strings"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// changeOptions does a remount or a reconfigure that has options.
func (m *Machine) changeOptions(op workload.Op) *tree.Fault {
	m.mounted.Options = op.Options
	if op.Verb == workload.Remount {
		m.unmount()
		return m.mount(m.mounted)
	}
	m.fs.bugs = slices.Clone(m.kernel.Bugs)
	for option := range strings.SplitSeq(op.Options, ",") {
		m.fs.bugs = append(m.fs.bugs, Bug(option))
	}
	return nil
}
