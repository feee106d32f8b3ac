package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/specs"
)

// The recorded and the exported disks hold the same file system, with the same UUIDs. A program that looks for the
// other disks of a file system must find only those of one set, and a name that a superblock stores must hold for both.
// So where there are several disks, /dev has only the set in use, as /dev/disk1, /dev/disk2 and so on.

// ownNodes has the agent's own nodes of such disks, where no program looks for them.
const ownNodes = "/disks"

// useDisks makes a set the one in use, without the layout's missing disk. The agent's root must be the guest's.
func (a *agent) useDisks(set protocol.Disk, layout specs.Layout) error {
	if len(a.disks[set]) == 1 {
		a.device = a.disks[set][0]
		return nil
	}
	if err := a.hideDisks(); err != nil {
		return fmt.Errorf("hiding the disks: %w", err)
	}
	for i, path := range a.disks[set] {
		name := specs.GuestDisk(i + 1)
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if i+1 == layout.Missing {
			continue
		}
		if err := copyNode(name, path); err != nil {
			return fmt.Errorf("making %s: %w", name, err)
		}
	}
	a.device = specs.GuestDisk(layout.FirstPresent())
	return nil
}

// hideDisks moves the kernel's nodes of all disks to ownNodes, unless they are there already.
func (a *agent) hideDisks() error {
	for _, paths := range a.disks {
		for i, path := range paths {
			hidden := filepath.Join(ownNodes, filepath.Base(path))
			if path == hidden {
				continue
			}
			if err := errors.Join(os.MkdirAll(ownNodes, 0o755), copyNode(hidden, path), os.Remove(path)); err != nil {
				return err
			}
			paths[i] = hidden
		}
	}
	return nil
}

func copyNode(to, from string) error {
	var stat unix.Stat_t
	if err := unix.Stat(from, &stat); err != nil {
		return err
	}
	return unix.Mknod(to, stat.Mode, int(stat.Rdev))
}

// scan runs the program that tells the kernel of the disks, if the layout has one. Whether it has
// found enough of them is for the mount to say.
func (a *agent) scan(layout specs.Layout) error {
	if len(layout.Scan) == 0 {
		return nil
	}
	err := a.invoke("scan", specs.Invocation{Args: layout.Scan})
	if errors.As(err, new(refusal)) {
		return nil
	}
	return err
}
