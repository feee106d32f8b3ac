// Package hook runs a user's own QEMU with one disk's writes recorded.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/qemuhook"
)

// Run records to the file log what the guest of a QEMU command writes to an image, which stays as it is.
// QEMU gets this process's terminal. When ctx ends, it is asked to quit.
func Run(ctx context.Context, c *cache.Cache, image, log string, command []string) error {
	base, err := baseimage.Open(ctx, c, image)
	if errors.Is(err, baseimage.ErrUnusable) {
		return usage.Wrap(err)
	} else if err != nil {
		return err
	}
	defer base.Close()
	info, err := os.Stat(image)
	if err != nil {
		return err
	}
	// A mistake in the command must not cost the user an earlier log.
	if _, err := rewrite(command[1:], sameFile(info), ""); err != nil {
		return usage.Wrap(err)
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return usage.Wrap(err)
	}
	logFile, err := createLog(log, info)
	if err != nil {
		return usage.Errorf("cannot write the log: %w", err)
	}
	defer logFile.Close()
	overlay, err := c.Temp()
	if err != nil {
		return err
	}
	defer overlay.Close()
	disk, err := qemuhook.Filename(base.File, overlay, logFile)
	if err != nil {
		return err
	}
	args, err := rewrite(command[1:], sameFile(info), disk)
	if err != nil {
		return err
	}
	qemu := exec.CommandContext(ctx, command[0], args...)
	qemu.Stdin, qemu.Stdout, qemu.Stderr = os.Stdin, os.Stdout, os.Stderr
	qemu.Cancel, qemu.WaitDelay = func() error { return qemu.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := qemu.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s ended with %w; %s has what it wrote up to then", command[0], err, log)
	}
	return nil
}

// createLog replaces an earlier log, and no other file.
func createLog(path string, image os.FileInfo) (*os.File, error) {
	const magic = "rhswfsj\x00"
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || os.SameFile(info, image)) {
		return nil, fmt.Errorf("%s is the image, or no regular file", path)
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(f, int64(len(magic))))
	if err == nil && len(start) > 0 && string(start) != magic {
		err = fmt.Errorf("%s exists, and is no write log", path)
	}
	if err == nil {
		err = f.Truncate(0)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
