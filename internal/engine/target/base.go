package target

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// openImage opens an image of the user's, which is never changed.
func openImage(ctx context.Context, c *cache.Cache, path string) (*baseimage.Image, error) {
	const sectorSize = 512
	image, err := baseimage.OpenSmall(ctx, c, path)
	if errors.Is(err, baseimage.ErrUnusable) {
		return nil, usage.Wrap(err)
	}
	if err == nil && (image.Size() == 0 || image.Size()%sectorSize != 0) {
		image.Close()
		return nil, usage.Errorf("%s is no disk image: its %d bytes are not a whole number of sectors", path,
			image.Size())
	}
	return image, err
}

// format returns the result of mkfs, which runs in a guest once for each set of options.
// The disk has been used before, so a block that the file system shows without having written it is not zeros.
func format(ctx context.Context, p *pool.Pool, c *cache.Cache, profile *specs.Profile) (*baseimage.Image, error) {
	const name = "image.qcow2"
	_, programs := p.Identity()
	size := profile.DiskSize * int64(profile.DiskCount())
	key := cache.KeyOf(slices.Concat([]string{name, programs, fmt.Sprint(size)}, profile.Layout.Prepare,
		profile.Mkfs.Args, profile.Mkfs.Env)...)
	dir, err := c.Entry(ctx, baseKind, key, func(dir string) error {
		return driver.ForSetUp(p).Lender(profile, pool.Reused)(ctx, func(g *driver.Guest) error {
			g.Load(tree.OldDisk{})
			g.IgnoreDiscards()
			for _, mkfs := range profile.Formatting() {
				if err := runMkfs(ctx, g, mkfs); err != nil {
					return err
				}
			}
			return baseimage.Pack(filepath.Join(dir, name), g.Disk(size))
		})
	})
	if err != nil {
		return nil, err
	}
	return baseimage.OpenPacked(filepath.Join(dir, name))
}

func runMkfs(ctx context.Context, g *driver.Guest, mkfs specs.Command) error {
	exit, output, err := g.RunAt(ctx, mkfs, driver.WorkloadClock)
	if err != nil || slices.Contains(mkfs.Clean, exit) {
		return err
	}
	err = fmt.Errorf("%s exits with %d:\n%s", strings.Join(mkfs.Args, " "), exit, strings.TrimSpace(output))
	if exit < 0 || exit == verifier.CannotRun {
		return err
	}
	return usage.Wrap(err)
}

// ErrBadBase says that the file system misbehaved in the work given to After.
// A workload that does the same has a finding.
var ErrBadBase = errors.New("the file system fails while the base image is made")

// AfterOps is After for operations.
func (t *Target) AfterOps(ctx context.Context, p *pool.Pool, ops []workload.Op) (*Target, error) {
	// Data depends on its operation's index. These lie past those of any workload.
	const firstIndex = 30_000
	return t.After(ctx, p, func(g *driver.Guest) (err error) {
		for i := 0; err == nil && i < len(ops); i++ {
			_, err = g.Do(ctx, firstIndex+i, ops[i], false)
		}
		return err
	})
}

// After returns t with the base image that some work on the mounted one, and a clean unmount, leave.
// The caller closes it.
func (t *Target) After(ctx context.Context, p *pool.Pool, work func(*driver.Guest) error) (*Target, error) {
	after := *t
	after.Identity = "" // inodes get random generations
	err := driver.ForSetUp(p).Lender(t.Profile, pool.Reused)(ctx, func(g *driver.Guest) error {
		g.Load(t.Base)
		err := g.MountForWork(ctx, protocol.Exported, driver.BaseClock)
		if err == nil {
			err = work(g)
		}
		if err == nil {
			err = g.Ask(ctx, protocol.Unmount{})
		}
		findings, err := g.Blame(err)
		if len(findings) > 0 {
			return fmt.Errorf("%w: %s", ErrBadBase, findings[0].Title())
		}
		if err == nil {
			after.Base, err = baseimage.Temporary(t.cache, g.Disk(t.Base.Size()))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &after, nil
}
