package agent

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/specs"
)

// awaitBackground returns once the background work that the spec describes is done. With
// onlyResumed, it waits just for the kinds that a mount takes up after a crash.
func (a *agent) awaitBackground(onlyResumed bool) error {
	for _, work := range a.mounted.Background {
		if onlyResumed && !work.Resumes {
			continue
		}
		if err := a.awaitWork(work); err != nil {
			return err
		}
	}
	return nil
}

// awaitWork does not sleep between tries. If the waiting call commits, it then commits half-done work too.
// Work that never ends is a hang, which the host notices.
func (a *agent) awaitWork(work specs.Background) error {
	if work.While == nil {
		_, err := a.waitOnce(work)
		return err
	}
	for {
		left, err := ask(work.While, "waiting for "+work.Name)
		if err != nil || left == "" || readOnly() {
			return err
		}
		if waited, err := a.waitOnce(work); !waited {
			return err
		}
	}
}

// waitOnce says whether the spec's call or program succeeded.
func (a *agent) waitOnce(work specs.Background) (bool, error) {
	if work.Call != nil {
		_, err := issue(work.Call)
		return err == nil, nil
	}
	_, err := a.runOutside("", a.filled(specs.Invocation{Args: work.Program}, a.mounted).Args)
	if errors.As(err, new(refusal)) {
		return false, nil
	}
	return err == nil, err
}

// readOnly says whether the file system is mounted read-only, or has become so after an error. It does no work then.
func readOnly() bool {
	var stat unix.Statfs_t
	return unix.Statfs("/", &stat) != nil || stat.Flags&unix.ST_RDONLY != 0
}

// issue calls an ioctl on the root, and returns its argument as the kernel left it.
func issue(q *specs.Query) ([]byte, error) {
	root, err := unix.Open("/", unix.O_RDONLY|unix.O_NOATIME, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	if q.Argument == nil {
		return nil, unix.IoctlSetInt(root, uint(q.Request), int(q.Value))
	}
	argument := slices.Clone(q.Argument)
	return argument, ioctl(root, q.Request, unsafe.Pointer(&argument[0]))
}

// ask returns a query's answer, which is empty where the driver has no such thing. call names it in a refusal.
func ask(q *specs.Query, call string) (string, error) {
	argument, err := issue(q)
	if absent(err) {
		return "", nil
	}
	if err != nil {
		return "", refused(call, ".", err)
	}
	return q.Answer(argument), nil
}

// absent says whether err is how a driver says that it has no such state.
func absent(err error) bool {
	return errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EOPNOTSUPP) ||
		errors.Is(err, unix.ENODATA)
}
