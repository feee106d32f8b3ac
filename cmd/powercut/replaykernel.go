package main

import (
	"context"
	"errors"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/internal/report"
)

// recordedKernel returns the --kernel for a finding's own release, if that needs no download.
// Otherwise it is what the finding's flag names today or, if that is gone, the default.
func recordedKernel(ctx context.Context, kept *report.Kept) (name string, err error) {
	c, err := cache.Open()
	if err != nil {
		return "", err
	}
	defer c.Close()
	image := "linux-image-" + kept.Kernel
	for _, candidate := range []string{kept.Flags.Kernel, kept.Kernel, image + "-unsigned", image} {
		if kernel.NeedsFetch(c, candidate) {
			continue
		}
		k, err := kernel.Resolve(ctx, c, candidate)
		switch {
		case errors.Is(err, kernel.ErrBadKernel):
		case err != nil:
			return "", err
		case k.Release == kept.Kernel:
			return candidate, nil
		case candidate == kept.Flags.Kernel:
			name = candidate
		}
	}
	return name, nil
}
