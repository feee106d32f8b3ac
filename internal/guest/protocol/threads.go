package protocol

import "github.com/powercut/powercut/validfinder"

// Spawn starts an operation in a thread of its own, and does not wait for it. Do.Observe must not be set.
type Spawn struct{ Do Do }

// Await waits until a thread has returned, if any is running. With OrIdle it ends too once the guest
// is idle, which then means that each running thread is blocked.
type Await struct{ OrIdle bool }

// Threads is the reply to Spawn and Await.
type Threads struct {
	// Returned has the operations that have returned since the last reply, in that order.
	Returned []ThreadResult
	// InFlight counts the requests that the disks had not answered when the guest was found idle.
	InFlight int
}

// ThreadResult is the result of the Index-th operation of a workload.
type ThreadResult struct {
	Index  int
	Result validfinder.Result
}

// Action implements Request.
func (Spawn) Action() Action { return "start of a thread" }

// Action implements Request.
func (Await) Action() Action { return "overlapping operations" }
