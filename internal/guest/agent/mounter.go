package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/specs"
)

// This file runs the programs that a spec has in place of mount(2), umount(2) and an ioctl.
// They run outside the file system under test. What they print joins the kernel's log.

const transcript = "/tmp/transcript"

// start runs a program in the background. Being init, the agent waits for it by its number.
func (a *agent) start(program specs.Invocation) (pid int, err error) {
	if a.programOutput == nil {
		a.programOutput, err = os.OpenFile(transcript, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
		if err != nil {
			return 0, err
		}
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	pid, err = syscall.ForkExec("/bin/"+filepath.Base(program.Args[0]), program.Args, &syscall.ProcAttr{
		Dir: "/", Env: append([]string{"PATH=/bin"}, program.Env...),
		Files: []uintptr{null.Fd(), a.programOutput.Fd(), a.programOutput.Fd()}})
	if err != nil {
		// Not wrapped, since an errno would be blamed on the file system.
		return 0, fmt.Errorf("cannot run %s in the guest: %s", program.Args[0], err.Error())
	}
	return pid, nil
}

// wait returns the process that ended, if one did, and how, unless it succeeded.
func wait(pid, options int) (ended int, failure string, err error) {
	var status unix.WaitStatus
	for ended, err = unix.Wait4(pid, &status, options, nil); errors.Is(err, unix.EINTR); {
		ended, err = unix.Wait4(pid, &status, options, nil)
	}
	switch {
	case err != nil || ended == 0:
	case status.Signaled():
		failure = "ends with " + unix.SignalName(status.Signal())
	case status.ExitStatus() != 0:
		failure = fmt.Sprint("exits with ", status.ExitStatus())
	}
	return ended, failure, err
}

// invoke runs a program to its end. If it fails, that is the file system's refusal of call.
func (a *agent) invoke(call string, program specs.Invocation) error {
	pid, err := a.start(program)
	if err != nil {
		return err
	}
	_, failure, err := wait(pid, 0)
	if failure != "" {
		return refusal{Call: call, Ending: filepath.Base(program.Args[0]) + " " + failure}
	}
	return err
}

func (a *agent) filled(program specs.Invocation, r *protocol.Mount) specs.Invocation {
	program.Args = specs.Fill(program.Args, a.device, mountPoint, r.Layout.WithOptions(r.Options))
	return program
}

func (a *agent) mountByProgram(r *protocol.Mount) error {
	program := a.filled(r.Mounter.Mount, r)
	name := filepath.Base(program.Args[0])
	if !r.Mounter.Daemon {
		err := a.invoke("mount", program)
		if err == nil && !isMounted() {
			return refusal{Call: "mount", Ending: name + " exits with 0, but nothing is mounted"}
		}
		return err
	}
	pid, err := a.start(program)
	for err == nil && !isMounted() {
		var failure string
		var ended int
		// One that exits with 0 may have mounted just now, and left a child behind.
		ended, failure, err = wait(pid, unix.WNOHANG)
		if failure != "" {
			return refusal{Call: "mount", Ending: name + " " + failure}
		} else if ended == pid && !isMounted() {
			return refusal{Call: "mount", Ending: name + " exits with 0, but nothing is mounted"}
		}
		time.Sleep(2 * time.Millisecond)
	}
	return err
}

// isMounted asks nothing of the file system, whose daemon may not answer yet.
func isMounted() bool {
	mounts, _ := os.ReadFile("/proc/self/mounts") // with no list, nothing is mounted
	return strings.Contains(string(mounts), " "+mountPoint+" ")
}

// unmountByProgram returns once every process has ended, since a daemon writes until then.
func (a *agent) unmountByProgram(r *protocol.Mount) error {
	var err error
	if len(r.Mounter.Unmount.Args) == 0 {
		err = unmountByCall()
	} else {
		err = a.invoke("unmount", a.filled(r.Mounter.Unmount, r))
		if err == nil && isMounted() {
			err = refusal{Call: "unmount", Ending: "its program exits with 0, but the file system is still mounted"}
		}
	}
	options := 0
	if a.relay != 0 {
		options = unix.WNOTHREAD // the relay, which never ends, is the child of another thread
	}
	for err == nil {
		var failure string
		_, failure, err = wait(-1, options)
		if failure != "" {
			return refusal{Call: "unmount", Ending: "the daemon " + failure}
		}
		if errors.Is(err, unix.ECHILD) {
			return nil
		}
	}
	return err
}

// runOutside runs a program while the file system is mounted, and returns the lines that it printed.
// If it fails, that is the file system's refusal of call.
func (a *agent) runOutside(call string, args []string) (output []string, err error) {
	if err := a.leave(); err != nil {
		return nil, err
	}
	a.unsent = append(a.unsent, a.programLog()...)
	failure := a.invoke(call, specs.Invocation{Args: args})
	output = a.programLog()
	if err := a.enter(); err != nil {
		return nil, err
	}
	return output, failure
}

// command runs an operation that is a program. It has no error number, so ECANCELED stands for its failure.
func (x *execution) command(args []string) error {
	output, err := x.runOutside("", args)
	if r, failed := errors.AsType[refusal](err); failed {
		x.ending = strings.Join(append([]string{r.Ending}, output...), ": ")
		return unix.ECANCELED
	}
	x.unsent = append(x.unsent, output...)
	return err
}

// programLog returns the lines that programs have printed since the last call.
func (a *agent) programLog() []string {
	if a.programOutput == nil {
		return nil
	}
	n, _ := unix.Pread(int(a.programOutput.Fd()), a.buffer, 0) // reading a file in memory does not fail
	if n <= 0 {
		return nil
	}
	_ = a.programOutput.Truncate(0) // nor does truncating it
	return strings.FieldsFunc(string(a.buffer[:n]), func(r rune) bool { return r == '\n' })
}
