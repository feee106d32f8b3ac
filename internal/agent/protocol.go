// Package agent is the guest's /init. It answers the host's requests, one at a
// time, over a virtio-serial port. Both ends are the same executable, so the
// protocol needs no version.
package agent

import (
	"bufio"
	"encoding/gob"
	"io"

	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// Argument tells the executable to be the agent, if it is the last argument of /init.
// Before it come any words of the command line that the kernel does not know.
const Argument = "powercut-agent"

// UnknownType ends the error of a Hello whose Type the kernel does not have.
const UnknownType = "; check the type and the modules in the spec, and --kernel"

// Disk is the serial number of one of the guest's two disks.
type Disk string

// The disks.
const (
	Recorded Disk = "recorded" // every write goes to the log
	Exported Disk = "exported" // a crash state, or the base image
)

// Action says what a Request asks for.
type Action string

// The actions, named as a report speaks of them.
const (
	Hello   Action = "start-up"
	Forget  Action = "saving"            // start the encoding afresh, for a host that has not seen its beginning
	Measure Action = "coverage set-up"   // from now on, of the file system in Modules
	Signal  Action = "coverage query"    // say how it is measured
	Mount   Action = "mount"             // Disk with Type and Options, from cold caches
	Unmount Action = "unmount"           // after closing every handle
	Protect Action = "remount read-only" // which leaves the disk as a clean unmount does
	Settle  Action = "settle"            // put what the mount wrote on stable storage
	// Background thaws, closes every handle and waits for the spec's background work; Resumed for what a mount takes up.
	Background Action = "background work"
	Resumed    Action = "resumed background work"
	Walk       Action = "walk"
	Probe      Action = "write probe" // remount read-write; create, write, and remove everything
	Run        Action = "program"     // Command on Disk, from cold caches
	Shell      Action = "shell"       // on the console, with Disk and Env
	Do         Action = "operation"   // Op, the Index-th of its workload; with Observe, look at what it named
)

// Request is one message from the host.
type Request struct {
	Action Action
	Clock  int64 // if not 0, the time to set first, in seconds

	Disk         Disk
	Type         string
	Options      string
	Forget       *specs.ControlCall
	States       []specs.State
	Global       []specs.GlobalState
	Background   []specs.Background
	Mounter      *specs.Mounter
	ByName, Flat bool // as in specs.Profile
	Args         []string
	Env          []string
	Modules      []string

	Op      *workload.Op
	Index   int
	Observe bool

	Command Command
	Lengths []int64
	File    app.FileID
}

// Reply answers one Request.
type Reply struct {
	// Error is a failure of the agent, never of the file system.
	Error string
	// Fault is the file system's refusal of a Mount, Unmount or Probe.
	Fault *tree.Fault
	// Log is what the kernel has logged since the last reply.
	Log []string
	// Hits is the code that has run for the first time since the last reply; after an Overflow, only some of it.
	Hits     []coverage.Hit
	Overflow bool
	Signal   coverage.Signal

	Tree    *tree.Tree
	Result  validfinder.Result
	Exit    int // of the program; minus the signal, if one ended it
	Output  string
	Event   Event
	Files   app.Tree
	Disk    app.Disk
	Initial []app.Sighting // of a Launch with a survey
}

// Wire is one end of the port.
type Wire struct {
	out     *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// NewWire starts a conversation on port.
func NewWire(port io.ReadWriter) *Wire {
	out := bufio.NewWriterSize(port, 32<<10)
	return &Wire{out, gob.NewEncoder(out), gob.NewDecoder(port)}
}

// Call sends a request and returns its reply, with the sums of all blocks filled in.
func (w *Wire) Call(request Request) (Reply, error) {
	var reply Reply
	if err := w.encoder.Encode(&request); err != nil {
		return reply, err
	}
	if err := w.out.Flush(); err != nil {
		return reply, err
	}
	if err := w.decoder.Decode(&reply); err != nil {
		return reply, err
	}
	inodes := reply.Result.Inodes
	if reply.Tree != nil {
		inodes = reply.Tree.Inodes
	}
	for _, n := range inodes {
		for i := range n.Blocks {
			n.Blocks[i].Seal()
		}
	}
	return reply, nil
}
