package work

import (
	"context"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/usage"
)

// Device is a flag for the recorded disk, which a variant adds to the user's. It may be empty.
type Device string

// The devices.
const (
	Overlap Device = "--overlap"
	FUA     Device = "--fua"
)

// DeviceOf returns the one that makes a finding's recipe differ from the user's.
func DeviceOf(finding, user report.Recipe) Device {
	switch {
	case finding.FUA && !user.FUA:
		return FUA
	case finding.Overlap && !user.Overlap:
		return Overlap
	}
	return ""
}

// Plain returns v without its device.
func (v Variant) Plain() Variant {
	v.Device = ""
	return v
}

// noDevice is the error of a device that the kernel does not support.
type noDevice struct{ error }

// prepareDevice is prepare for a variant that has a device. It shares all else with the plain variant.
func (r *Runner) prepareDevice(ctx context.Context, v Variant) (*prepared, error) {
	plain, err := r.varied(ctx, v.Plain())
	if err != nil {
		return nil, err
	}
	t := plain.target.Shaped(pool.Shape{Overlap: v.Device == Overlap, FUA: v.Device == FUA})
	lend := driver.ForSetUp(r.setup.Pool).Shaped(t.Shape).Lender(t.Profile, pool.Reused)
	if err := lend(ctx, func(*driver.Guest) error { return nil }); usage.Is(err) {
		return nil, noDevice{err}
	} else if err != nil {
		return nil, err
	}
	recipe := plain.out.Recipe
	recipe.Overlap, recipe.FUA = recipe.Overlap || t.Shape.Overlap, recipe.FUA || t.Shape.FUA
	p := r.newPrepared(t, recipe, plain.namer)
	p.sharesBase = true
	return p, nil
}
