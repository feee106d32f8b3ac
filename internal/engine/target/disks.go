package target

import (
	"context"

	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/statex"
)

// Disks returns the disks that lie end to end in the base image.
func (t *Target) Disks() []statex.Disk {
	disks := make([]statex.Disk, t.Profile.DiskCount())
	for i := range disks {
		disks[i] = snapshots.Part(t.Base, i, len(disks))
	}
	return disks
}

// OpenImages opens the user's image of a number of disks: one file in which they lie end to end, or a file for each.
func OpenImages(ctx context.Context, c *cache.Cache, paths []string, disks int) (_ *baseimage.Image, err error) {
	var parts []*baseimage.Image
	defer func() {
		for i := 0; err != nil && i < len(parts); i++ {
			parts[i].Close()
		}
	}()
	for _, path := range paths {
		part, err := openImage(ctx, c, path)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	image := parts[0]
	if len(parts) > 1 {
		if image, err = baseimage.Join(parts); err != nil {
			return nil, usage.Wrap(err)
		}
	}
	if disks > 1 && image.Size()%int64(disks*statex.BlockSize) != 0 {
		return nil, usage.Errorf("%s cannot be %d disks of one size, end to end: its %d bytes are no multiple of %d",
			paths[0], disks, image.Size(), disks*statex.BlockSize)
	}
	return image, nil
}
