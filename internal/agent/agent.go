package agent

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// Failed starts the console line with which the agent says that it cannot go on.
const Failed = "powercut agent failed:"

// Main becomes the agent, and never returns, if this process is a guest's /init.
func Main() {
	if os.Getpid() != 1 || os.Args[len(os.Args)-1] != Argument {
		return
	}
	runtime.LockOSThread()
	// Collections are slow under emulation, and the guest has memory to spare.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(96 << 20)
	debug.SetPanicOnFault(true)
	fmt.Fprintln(os.Stderr, Failed, serve())
	os.Exit(1)
}

// An agent holds the descriptors that reach outside the file system under test,
// because it changes its root to that file system while it is mounted. That way
// no symbolic link in a workload leads out.
type agent struct {
	outside, proc, kmsg int
	disks               map[Disk]string
	meter               meter

	said     *os.File                  // what a spec's programs print
	unsent   []string                  // lines of that, for the next reply
	patterns map[string]*regexp.Regexp // compiled, by their text

	mounted   *Request // the last Mount
	attached  bool     // it has not been unmounted since
	rootMount int      // the kernel's number for it
	handles   map[workload.Handle]int
	frozen    bool
	buffer    []byte    // page-aligned, for O_DIRECT
	family    *family   // the command under way
	surveyor  *surveyor // of the last command, if it has one
}

func serve() error {
	a, port, err := boot()
	if err != nil {
		return err
	}
	for wire := NewWire(port); ; {
		var request Request
		if err := wire.decoder.Decode(&request); err != nil {
			return err
		}
		var reply Reply
		if err := a.answer(&request, &reply); err != nil {
			var refused refusal
			if errors.As(err, &refused) {
				reply.Fault = (*tree.Fault)(&refused)
			} else {
				reply.Error = err.Error()
			}
		}
		// The replies before a guest is saved reach nobody who wants hits.
		if request.Action != Measure && request.Action != Forget {
			if err := a.meter.drain(&reply); err != nil {
				return err
			}
		}
		reply.Log, a.unsent = slices.Concat(a.kernelLog(), a.unsent, a.programLog()), nil
		if err := errors.Join(wire.encoder.Encode(&reply), wire.out.Flush()); err != nil {
			return err
		}
		if request.Action == Forget {
			wire = NewWire(port)
		}
	}
}

func (a *agent) answer(r *Request, reply *Reply) (err error) {
	if r.Clock != 0 {
		if err := unix.ClockSettime(unix.CLOCK_REALTIME, &unix.Timespec{Sec: r.Clock}); err != nil {
			return err
		}
	}
	switch r.Action {
	case Hello:
		return knowsType(r.Type)
	case Forget:
		return nil
	case Measure:
		a.meter, err = startMeter(r.Modules)
		return err
	case Signal:
		reply.Signal = a.meter.signal()
		return nil
	case Mount:
		return a.mount(r)
	case Unmount:
		return a.unmount()
	case Protect:
		return a.protect()
	case Settle:
		return a.settle()
	case Background:
		if err := a.release(); err != nil {
			return err
		}
		return a.awaitBackground(false)
	case Resumed:
		return a.awaitBackground(true)
	case Walk:
		reply.Tree, err = a.walk()
		return err
	case Probe:
		return a.probe()
	case Run:
		reply.Exit, reply.Output, err = a.run(r)
		return err
	case Shell:
		return a.shell(r)
	case Launch, Resume, Tally, ReadDisk, Fsync, SyncFolders:
		return a.answerForProgram(r, reply)
	case Do:
		if reply.Result, err = a.do(r); err != nil {
			return err
		}
		return a.observeGlobal(r.Op, &reply.Result)
	}
	return fmt.Errorf("unknown action %q", r.Action)
}

// A refusal is an error of the file system under test, as opposed to one of the agent.
type refusal tree.Fault

func (r refusal) Error() string {
	return fmt.Sprintf("%s %s: %v", r.Call, r.Path, tree.Fault(r).Reason())
}

// refused blames a failed system call on the file system, unless the agent ran out of descriptors.
func refused(call, path string, err error) error {
	var errno unix.Errno
	if !errors.As(err, &errno) || errno == unix.EMFILE || errno == unix.ENFILE {
		return err
	}
	return refusal{Call: call, Path: path, Errno: errno}
}

// A blockingFile reads and writes without Go's poller, whose extra threads and
// system calls cost more under emulation than the requests themselves.
type blockingFile int

func (f blockingFile) Read(p []byte) (int, error) {
	for {
		// A virtio-serial port reads as empty while the host is away, as it is around a saved VM.
		n, err := unix.Read(int(f), p)
		if n > 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
		runtime.Gosched()
	}
}

func (f blockingFile) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		n, err := unix.Write(int(f), p[done:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return done, err
		}
		done += max(n, 0)
	}
	return len(p), nil
}
