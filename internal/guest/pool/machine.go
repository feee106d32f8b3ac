// Package pool lends out running guests, and starts each when it is first needed.
// What it lends is an interface, so the engine above it is tested without QEMU.
package pool

import (
	"context"
	"io"

	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

// Shape is the hardware of a machine.
type Shape = vm.Shape

// Machine is a running kernel whose agent awaits a request. One goroutine at a time may use it.
// It has a recorded and an exported disk, or several of each. An image then has the disks end to end.
type Machine interface {
	// Call has the agent answer a request. If the kernel panics or hangs, the error is a *protocol.Stopped, and
	// KernelLog has its last words. It wraps vm.ErrLost if another machine may do better.
	// After any error, only Close is of use.
	Call(context.Context, protocol.Request) (protocol.Reply, error)
	// KernelLog returns what the kernel has logged since the last call.
	KernelLog() []string
	// Coverage returns the code that has run for the first time since the last call, and how many requests ran more
	// than could be noted.
	Coverage() (hits []coverage.Hit, overflows int)

	// Load makes the exported disk hold an image. What the guest writes stays apart from it.
	Load(image io.ReaderAt)
	// IgnoreDiscards makes a discard leave the blocks as they are, until the next Load.
	IgnoreDiscards()
	// RefuseReadAhead makes the exported disk fail such reads, until stop is called.
	RefuseReadAhead(qemuhook.ReadAhead) (stop func() (refused int))
	// Reads returns the blocks of that image that were read since the last call.
	Reads() []int64
	// Writes counts the writes since Load, and After returns the disk after the first n.
	Writes() int
	After(n int) statex.Overlay

	// Record makes the recorded disk hold an image, and logs what is written to it. The caller closes the recording.
	Record(image io.ReaderAt) *qemuhook.Recording
	Close()
}

// Origin says which machines will do for a piece of work.
type Origin int

// The origins, from the cheapest to the most trustworthy.
const (
	Reused Origin = iota // any
	Fresh                // one that has done nothing yet
	Booted               // one that was not restored from a saved guest either
)

// Launcher starts machines that are alike but for their shapes. It is safe for concurrent use.
type Launcher interface {
	// Start returns a machine that has done nothing yet.
	Start(context.Context, Origin, Shape) (Machine, error)
	// Identity changes whenever a machine could behave otherwise. programs changes only with the programs in it.
	Identity() (machine, programs string)

	// Restores says whether machines come from a saved guest, unless they are to be Booted.
	Restores() bool
	// Generation changes when the saved guests are dropped. Machines of an earlier one are not to be trusted.
	Generation() int64
	// Sound says whether the machines of a generation came from a saved guest that is as it was saved.
	// If not, it drops that.
	Sound(generation int64) bool
	// StopRestoring drops the saved guests, and has every machine booted from then on.
	StopRestoring(why string)
}
