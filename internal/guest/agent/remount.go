package agent

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// remount does a remount or a reconfigure. It gives ESTALE if the options change the root's file handle.
func (a *agent) remount(op *workload.Op) (result validfinder.Result, err error) {
	before, _ := a.identify(unix.AT_FDCWD, "/") // none is unlike any that follows
	if op.Verb == workload.Reconfigure {
		if err = a.reconfigure(op.Options); errors.As(err, &result.Errno) {
			return result, nil
		}
	} else if err = a.unmount(); err == nil {
		err = a.mount(a.withOptions(op.Options))
	}
	if err != nil || op.Options == "" || a.mounted.ByName {
		return result, err
	}
	if after, _ := a.identify(unix.AT_FDCWD, "/"); after != before {
		result.Errno = unix.ESTALE
	}
	return result, nil
}

// withOptions returns the last Mount with other options, which are a whole list. With none, it has the same.
func (a *agent) withOptions(options string) *protocol.Mount {
	mount := *a.mounted
	mount.Options = cmp.Or(options, mount.Options)
	return &mount
}

// reconfigure changes the options of the mounted file system. Only mount(2) can, and no program of a spec's.
func (a *agent) reconfigure(options string) error {
	if a.mounted.Mounter != nil {
		return unix.EOPNOTSUPP
	}
	mount := a.withOptions(options)
	if err := a.attach(mount, unix.MS_REMOUNT); err != nil {
		return err
	}
	a.mounted = mount
	return nil
}
