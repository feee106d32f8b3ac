package agent

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/app"
)

// The actions for real programs. All need a mounted file system.
const (
	Launch      Action = "command"          // start Command, and go on as Resume does
	Resume      Action = "system call"      // run it up to its next Event
	Tally       Action = "byte count"       // of every file
	ReadDisk    Action = "reading of files" // with the sums of the prefixes of Lengths
	Fsync       Action = "injected fsync"   // of File, as the last command's survey numbers it
	SyncFolders Action = "sync of folders"  // but not of files
)

// HostTag names the 9p share with the host's root.
const HostTag = "host"

// Where a command finds things.
const (
	workFolder  = "/tmp/powercut.disk"
	PrintedFile = "/tmp/powercut.printed"
)

// Where the agent has a command's root, and what that writes to /tmp.
const (
	hostRoot = "/host"
	scratch  = "/scratch"
)

// Command is a program of the host's. It runs in the mounted file system, with the host's files around it.
type Command struct {
	Path      string
	Args, Env []string
	Input     []byte        // its standard input, and PrintedFile
	Traced    bool          // there are events for its system calls, and not only for its end
	Survey    bool          // with Traced, its events say how the files change
	Limit     time.Duration // of running, after which it is killed; Resume says it again
	Kill      bool          // with Resume, end it instead
}

// Stage says what an Event tells of.
type Stage int

// The stages. Some calls return without having been seen to enter.
const (
	Entered Stage = iota
	Returned
	Ended
	TimedOut
	NotStarted
)

// Event is a point at which a command, or one of its children, waits for Resume; or the end of them all.
type Event struct {
	Stage Stage
	Step  app.Step
	// Call is the one that Returned. Of a command that has NotStarted, its Text says why.
	app.Call
	Creates bool // the call made the file that it opened
	// Seen is how the files have changed since the last event.
	Seen []app.Sighting
	// Stdout and Stderr are what has been printed since the last event.
	Stdout, Stderr []byte
	Exit           int // minus the signal, if one ended it
}

func (a *agent) answerForProgram(r *Request, reply *Reply) (err error) {
	switch r.Action {
	case Tally:
		reply.Files, err = a.tally()
		return err
	case ReadDisk:
		reply.Disk, err = a.readDisk(r.Lengths)
		return err
	case Fsync:
		return a.surveyor.fsync(r.File)
	case SyncFolders:
		return syncFolders()
	case Launch:
		if a.surveyor = nil; r.Command.Survey {
			if a.surveyor, reply.Initial, err = newSurveyor(a.buffer); err != nil {
				return err
			}
		}
		var failure error
		err = a.outdoors(func() error {
			if err := furnish(r.Command.Input); err != nil {
				return err
			}
			a.family, failure = launch(&r.Command, a.proc, a.surveyor)
			return nil
		})
		if err != nil {
			return err
		}
		if failure != nil {
			reply.Event = Event{Stage: NotStarted, Call: app.Call{Text: failure.Error()}}
			return a.outdoors(unfurnish)
		}
	}
	if r.Command.Kill {
		reply.Event, err = a.family.end(0)
	} else {
		reply.Event, err = a.family.next()
	}
	if err == nil && a.surveyor != nil {
		err = a.surveyor.complete(&reply.Event)
	}
	if err != nil || reply.Event.Stage < Ended {
		return err
	}
	a.family = nil
	return a.outdoors(unfurnish)
}

// outdoors does work in the guest's own root, and comes back to the file system under test.
func (a *agent) outdoors(work func() error) error {
	inside, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(inside)
	if err := a.leave(); err != nil {
		return err
	}
	return errors.Join(work(), unix.Fchdir(inside), unix.Chroot("."))
}

type mounting struct {
	source, target, fsType string
	flags                  uintptr
	options                string
}

func mountAll(all ...mounting) error {
	for _, m := range all {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.fsType, m.flags, m.options); err != nil {
			return fmt.Errorf("the guest cannot mount %s on %s, which programs need: %w", m.fsType, m.target, err)
		}
	}
	return nil
}

// shareHost mounts the host's root. That waits for the first command, since QEMU cannot save a guest that has a share
// mounted. So what the guest caches of the host's files lasts no longer than one run of powercut.
func shareHost() error {
	if _, err := os.Stat(hostRoot); err == nil {
		return nil
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bringing up the loopback interface: %w", err)
	}
	return mountAll(
		mounting{HostTag, hostRoot, "9p", unix.MS_RDONLY | unix.MS_NODEV | unix.MS_NOSUID, "trans=virtio,version=9p2000.L,cache=loose,msize=262144"},
		mounting{"proc", hostRoot + "/proc", "proc", 0, ""},
		mounting{"sysfs", hostRoot + "/sys", "sysfs", unix.MS_RDONLY, ""})
}

// raiseLoopback lets a client reach its server within the guest, which has no other interface.
func raiseLoopback() error {
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

// furnish gives a command a /dev and a /tmp in which no earlier one has left anything. The host's /tmp shows through.
func furnish(input []byte) error {
	if err := errors.Join(shareHost(), mountAll(mounting{"tmpfs", scratch, "tmpfs", 0, "size=128m"})); err != nil {
		return err
	}
	var errs []error
	for _, dir := range []string{"/upper", "/work", "/dev", "/dev/shm"} {
		errs = append(errs, os.Mkdir(scratch+dir, 0o777), unix.Chmod(scratch+dir, 0o1777))
	}
	for name, minor := range map[string]uint32{"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9} {
		errs = append(errs, unix.Mknod(scratch+"/dev/"+name, unix.S_IFCHR, int(unix.Mkdev(1, minor))), unix.Chmod(scratch+"/dev/"+name, 0o666))
	}
	for name, fd := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		errs = append(errs, os.Symlink("/proc/self/fd"+fd, scratch+"/dev/"+name))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	err := mountAll(
		mounting{scratch + "/dev", hostRoot + "/dev", "tmpfs", unix.MS_BIND, ""},
		mounting{"overlay", hostRoot + "/tmp", "overlay", 0, fmt.Sprintf("lowerdir=%s/tmp,upperdir=%[2]s/upper,workdir=%[2]s/work", hostRoot, scratch)},
		mounting{mountPoint, hostRoot + workFolder, "the disk", unix.MS_BIND, ""})
	if err != nil {
		return err
	}
	return os.WriteFile(hostRoot+PrintedFile, input, 0o644)
}

func unfurnish() error {
	return errors.Join(unix.Unmount(hostRoot+"/tmp", unix.MNT_DETACH), unix.Unmount(hostRoot+"/dev", unix.MNT_DETACH), unix.Unmount(scratch, unix.MNT_DETACH))
}
