package vm

import (
	"io"
	"strings"
	"testing"

	"github.com/powercut/powercut/qemuhook"
)

// QEMU would answer every read with EIO from then on.
func TestEndOfAConnectionIsTheHostsFailure(t *testing.T) {
	g := &Guest{Export: qemuhook.NewExport(4096), Recorder: qemuhook.NewRecorder(4096, false), served: make(chan error, 1)}
	if err := g.diskFailure(true); err != nil {
		t.Fatal(err)
	}
	g.served <- io.ErrUnexpectedEOF
	if err := g.diskFailure(false); err != nil {
		t.Errorf("a QEMU that has ended, as after a panic, gives %v", err)
	}
	err := g.diskFailure(true)
	if err == nil || !strings.Contains(err.Error(), "unexpected EOF") || len(g.served) != 1 {
		t.Errorf("a QEMU that is alive gives %v", err)
	}
}
