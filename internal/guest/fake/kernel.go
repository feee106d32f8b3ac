// Package fake is a machine for tests that needs no QEMU. It answers the agent's requests from a small file system,
// fakefs, which really stores itself on the machine's disks. So it can be recorded, crashed, recovered and pruned.
//
// With no Bug and no Trap, fakefs keeps every promise of Spec. A test plants one, and checks that it is found.
package fake

import (
	"context"
	_ "embed" // for Spec
	"sync"

	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/guest/protocol"
)

// Spec is the spec.toml of fakefs.
//
//go:embed spec.toml
var Spec string

// Bug is a fault in the code of fakefs. Its name is also a mount option that turns it on.
type Bug string

// The bugs.
const (
	NoBarrier    Bug = "nobarrier"    // no flush before the superblock, which may then point at blocks that are lost
	NoFlush      Bug = "noflush"      // no flush after the superblock, so a commit may be lost after it has returned
	ForgetsName  Bug = "forgetsname"  // fsync of a file that no commit has had commits nothing
	ForgetsXattr Bug = "forgetsxattr" // extended attributes are never stored, which shows with no crash
	Miscounts    Bug = "miscounts"    // fsync leaves the count of inodes as it was, which only the checker sees
	TearsAtomic  Bug = "tearsatomic"  // a write with RWF_ATOMIC overwrites its blocks in place
	HastyReplay  Bug = "hastyreplay"  // recovery clears the superblock before it rewrites it
	HidesErrors  Bug = "hideserrors"  // fsync succeeds although a write of data has failed
	// WideSuperblock repeats the superblock in the last sector of its block, and wants both alike, which a tear undoes.
	WideSuperblock Bug = "widesuperblock"
	// FlushesOneDisk never flushes the disk of the file data, if that has one of its own.
	FlushesOneDisk Bug = "flushesonedisk"
	StaleTail      Bug = "staletail"    // a recovered file that grows shows what its last block holds past the end
	TrustsReplay   Bug = "trustsreplay" // in the mount that has recovered, fsync commits nothing until a sync has
)

// Failure is what a machine does in place of its work.
type Failure int

// The failures.
const (
	None    Failure = iota
	Refuses         // the call fails with EIO; a program exits with the spec's code for its own failure
	Warns           // the kernel logs a warning, and goes on
	Dies            // of an oops
	Hangs
	IsLost // as when QEMU is killed
)

// Trap is asked before each request. Several machines may ask it at once.
type Trap func(*Machine, protocol.Request) Failure

// Kernel is the pool.Launcher of fake machines. Its fields may be changed while no machine is at work.
type Kernel struct {
	Name string // its identity, for caches
	Bugs []Bug
	Trap Trap // may be nil
	// ReadsAhead makes each mount read both places of the table, of which it needs one.
	ReadsAhead bool
	// OnRefusal, if not empty, is logged by a mount that fails because a read-ahead has.
	OnRefusal string
	// ThreadsFirst makes an operation with "&" take effect when it starts, and not when it returns.
	ThreadsFirst bool

	mu         sync.Mutex
	requests   map[protocol.Action]int
	started    []pool.Origin
	running    int
	generation int64
	bootsOnly  bool
}

// Start implements pool.Launcher.
func (k *Kernel) Start(_ context.Context, from pool.Origin, shape pool.Shape) (pool.Machine, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.started = append(k.started, from)
	k.running++
	m := &Machine{Restored: from != pool.Booted && !k.bootsOnly, Shape: shape, kernel: k,
		ran: map[coverage.Hit]bool{}}
	m.Load(nil)
	return m, nil
}

// Identity implements pool.Launcher.
func (k *Kernel) Identity() (machine, programs string) { return k.Name, k.Name }

// Restores implements pool.Launcher.
func (k *Kernel) Restores() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.bootsOnly
}

// Generation implements pool.Launcher.
func (k *Kernel) Generation() int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.generation
}

// Sound implements pool.Launcher.
func (k *Kernel) Sound(generation int64) bool { return generation == k.Generation() }

// StopRestoring implements pool.Launcher.
func (k *Kernel) StopRestoring(string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.bootsOnly = true
	k.generation++
}

// Requests counts those of a kind that its machines have had.
func (k *Kernel) Requests(like protocol.Request) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.requests[like.Action()]
}

// Started returns the origin that was asked for at each start, and how many machines are yet to be closed.
func (k *Kernel) Started() (origins []pool.Origin, running int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.started, k.running
}

func (k *Kernel) count(request protocol.Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.requests == nil {
		k.requests = map[protocol.Action]int{}
	}
	k.requests[request.Action()]++
}
