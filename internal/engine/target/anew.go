package target

import (
	"context"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// This file has the targets for what follows a crash line, or a line that changes the mount options.
// They share the base image of the target that they come from, and are not closed.

// AfterCrash returns t with a crash state as its base, so that its first mount is a recovery.
// undefined lists the files of that state which may hold any data.
func (t *Target) AfterCrash(state snapshots.Image, undefined []tree.ID) *Target {
	after := *t
	after.Base, after.Identity, after.Crashes, after.Undefined = baseimage.View(state), "", t.Crashes+1, undefined
	return &after
}

// Clock returns the time at which a workload starts on t. It does not go back after a crash.
func (t *Target) Clock() protocol.Clock {
	const hour = 60 * 60
	return driver.WorkloadClock + protocol.Clock(t.Crashes)*hour
}

// Under returns t with a profile that differs in its mount options, and in what follows from them.
func (t *Target) Under(profile *specs.Profile) *Target {
	other, planned := *t, *profile
	planned.PlainData = planned.PlainData && t.Plan.Profile.PlainData
	other.Profile, other.Plan.Profile, other.Identity = profile, &planned, ""
	if t.Plan.Memo != nil && profile.MountOptions != t.Profile.MountOptions {
		other.Plan.Memo = &verifier.Memo{}
	}
	return &other
}

// CheckOptions is Check for a fresh disk under the mount options of a profile.
func (t *Target) CheckOptions(ctx context.Context, p *pool.Pool, profile *specs.Profile) error {
	other, err := t.Vary(ctx, p, profile)
	if err == nil {
		other.Close()
	}
	return err
}
