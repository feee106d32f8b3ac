package vm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/qemuhook"
)

// A saved guest is a folder with its memory and the state of its devices. A restored
// guest maps the memory privately, so it starts without reading or copying it.
// The state travels through a socket: that is the one kind of descriptor which
// every QEMU from 7.2 on takes for a migration.
const (
	memoryFile = "memory"
	stateFile  = "state"

	bootTimeout   = 3 * time.Minute
	resumeTimeout = 15 * time.Second
)

// Identity changes whenever a guest saved with c could differ.
func (c Config) Identity() string {
	parts := append(c.args(), c.Type, fmt.Sprint(c.DiskSize))
	if c.Cover != nil {
		parts = append(append(parts, "cover"), c.Cover...)
	}
	return strings.Join(parts, "\x00")
}

// Boot starts a guest from nothing.
func Boot(ctx context.Context, config Config) (*Guest, error) {
	return boot(ctx, config, "memory-backend-ram")
}

func boot(ctx context.Context, config Config, ram string) (*Guest, error) {
	g, err := start(config, ram, nil)
	if err != nil {
		return nil, err
	}
	g.timeout = bootTimeout
	hello, err := g.Call(ctx, protocol.Hello{Type: config.Type})
	if err == nil && hello.UnknownType {
		err = usage.Errorf("the kernel has no %s file system, built in or as a module; "+
			"check the type and the modules in the spec, and --kernel", config.Type)
	}
	if err == nil && config.FUA {
		err = g.attachFUA(ctx, config)
	}
	if err == nil && config.Cover != nil {
		_, err = g.Call(ctx, protocol.Measure{Modules: config.Cover})
	}
	if errors.As(err, new(*protocol.Stopped)) {
		console := g.KernelLog()
		last := console[max(len(console)-15, 0):]
		err = fmt.Errorf("the kernel does not boot; its console ends with:\n%s", strings.Join(last, "\n"))
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	g.console.reset() // or a warning from the boot would be blamed on a workload
	g.timeout = config.Timeout
	return g, nil
}

func (g *Guest) attachFUA(ctx context.Context, config Config) error {
	reply, err := g.Call(ctx, protocol.AttachFUA{Disks: config.disks(), Size: config.DiskSize})
	if reply.NoNBD {
		return usage.Errorf("a disk with FUA needs CONFIG_BLK_DEV_NBD, which the kernel lacks; " +
			"build it with that, or leave out --fua")
	}
	return err
}

// fileBackend has QEMU open the file through this process's descriptor, so the file needs no name.
func fileBackend(f *os.File, share string) string {
	return fmt.Sprintf("memory-backend-file,share=%s,mem-path=/proc/%d/fd/%d", share, os.Getpid(), f.Fd())
}

// Save boots a guest and saves it in an empty folder.
func Save(ctx context.Context, config Config, dir string) error {
	// With a file on a disk for its memory, the boot would spend a sixth of its time in the host's file system.
	fd, err := unix.MemfdCreate("guest", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("making the guest's memory: %w", err)
	}
	memory := os.NewFile(uintptr(fd), "the guest's memory")
	defer memory.Close()
	g, err := boot(ctx, config, fileBackend(memory, "on"))
	if err != nil {
		return err
	}
	defer g.Close()
	if _, err := g.Call(ctx, protocol.Forget{}); err != nil {
		return err
	}
	state, err := g.saveDevices(ctx)
	if err != nil {
		return err
	}
	if err := writeSparse(filepath.Join(dir, memoryFile), memory); err != nil {
		return fmt.Errorf("saving a guest needs up to %d MiB: %w", memoryMiB, err)
	}
	return os.WriteFile(filepath.Join(dir, stateFile), state, 0o644)
}

// saveDevices stops the guest and returns the state of its devices.
func (g *Guest) saveDevices(ctx context.Context) ([]byte, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	err = g.monitor.PassFile(ctx, "state", theirs)
	theirs.Close()
	if err != nil {
		return nil, g.lost(ctx, err)
	}
	var state bytes.Buffer
	received := make(chan error, 1)
	go func() {
		_, err := state.ReadFrom(ours) // QEMU closes its end after the last byte
		received <- err
	}()
	if err := g.migrate(ctx, qemuhook.Outgoing, "fd:state"); err != nil {
		return nil, err
	}
	if err := <-received; err != nil {
		return nil, g.lost(ctx, err)
	}
	return state.Bytes(), nil
}

// writeSparse copies all that it reads to a new file, with holes for long runs of zeros.
func writeSparse(path string, from io.Reader) (err error) {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	const chunkSize = 256 << 10
	chunk, zeros := make([]byte, chunkSize), make([]byte, chunkSize)
	for size := int64(0); ; {
		n, err := from.Read(chunk)
		if !bytes.Equal(chunk[:n], zeros[:n]) {
			if _, err := f.WriteAt(chunk[:n], size); err != nil {
				return err
			}
		}
		size += int64(n)
		if errors.Is(err, io.EOF) {
			return f.Truncate(size)
		}
		if err != nil {
			return err
		}
	}
}

// Restore starts a guest from one that Save left in dir. Its kernel is as clean as after a boot.
func Restore(ctx context.Context, config Config, dir string) (*Guest, error) {
	memory, state, err := openSaved(dir)
	if err != nil {
		return nil, fmt.Errorf("the saved guest %s: %w", dir, err)
	}
	defer memory.Close()
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	g, err := start(config, fileBackend(memory, "off"), theirs, "-incoming", "defer")
	theirs.Close()
	if err != nil {
		ours.Close()
		return nil, err
	}
	go func() {
		defer ours.Close()
		_, _ = ours.Write(state) // fails only if QEMU has ended, which migrate reports
	}()
	if err := g.resume(ctx, config.Type); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// resume loads the state of the devices, and checks that the agent answers.
func (g *Guest) resume(ctx context.Context, fsType string) error {
	if err := g.migrate(ctx, qemuhook.Incoming, fmt.Sprint("fd:", stateFD)); err != nil {
		return err
	}
	timeout := g.timeout
	defer func() { g.timeout = timeout }()
	g.timeout = max(timeout, resumeTimeout)
	_, err := g.Call(ctx, protocol.Hello{Type: fsType})
	if errors.As(err, new(*protocol.Stopped)) {
		// Not wrapped, since a Stopped would be reported as a fault of the kernel.
		return errors.New("the restored guest does not answer")
	}
	return err
}

// openSaved takes both files from one folder, even if another run is putting a new one in its place.
func openSaved(dir string) (memory *os.File, state []byte, err error) {
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer folder.Close()
	state, err = folder.ReadFile(stateFile)
	if err != nil {
		return nil, nil, err
	}
	memory, err = folder.Open(memoryFile)
	return memory, state, err
}

// migrate moves the state of the devices out or in, and waits for the end.
func (g *Guest) migrate(ctx context.Context, direction qemuhook.Migration, uri string) error {
	if err := g.monitor.StartMigration(ctx, direction, uri); err != nil {
		return g.lost(ctx, err)
	}
	// The status is polled because qemuhook.Monitor does not subscribe to events.
	for {
		status, err := g.monitor.MigrationStatus(ctx)
		switch {
		case err != nil:
			return g.lost(ctx, err)
		case status == "failed":
			return fmt.Errorf("QEMU's %s failed: %s", direction, strings.TrimSpace(g.stderr.String()))
		case status == "completed":
			return nil
		}
		time.Sleep(time.Millisecond)
	}
}
