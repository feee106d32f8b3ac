package agent

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
)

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
