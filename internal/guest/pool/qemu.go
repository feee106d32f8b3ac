package pool

import (
	"io"

	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/qemuhook"
)

// A qemuMachine is the Machine that runs a real kernel.
type qemuMachine struct {
	*vm.Guest
	*qemuhook.Export
}

func (m qemuMachine) Record(image io.ReaderAt) *qemuhook.Recording { return m.Recorder.Record(image) }
