package doctor

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
)

// trialKind holds the guest that checkGuest saves, for as long as it runs.
const trialKind = "doctor"

func untriedGuest() Result {
	return Result{Name: "guest", Detail: "not tried", Fix: "fix the checks above"}
}

func checkGuest(ctx context.Context, c *cache.Cache, k *kernel.Kernel, kind accel.Kind) Result {
	if err := tryGuest(ctx, c, k, kind); err != nil {
		fix := "try another --kernel, or put another " + vm.Program + " first in $PATH"
		if kind == accel.KVM {
			fix = "try --accel tcg; or " + fix
		}
		return Result{Name: "guest", Detail: err.Error(), Fix: fix}
	}
	return Result{Name: "guest", OK: true, Detail: "booted, saved and restored"}
}

// tryGuest does what a run does before its first workload, with no saved guest from earlier.
// The running executable becomes the guest's /init, so it has to call agent.Main.
func tryGuest(ctx context.Context, c *cache.Cache, k *kernel.Kernel, kind accel.Kind) error {
	root, err := engine.BuildRoot(ctx, c, engine.Config{Kernel: k, Profile: &specs.Profile{}})
	if err != nil {
		return err
	}
	machine := vm.Config{Kernel: k.Image, Initramfs: root.Path, Accel: kind,
		DiskSize: 1 << 20, Type: "proc", Timeout: time.Minute}
	defer c.Trim(trialKind, 0)
	dir, err := c.Entry(ctx, trialKind, cache.KeyOf(rand.Text()), func(dir string) error {
		return vm.Save(ctx, machine, dir)
	})
	if err != nil {
		return fmt.Errorf("booting and saving a guest: %w", err)
	}
	defer c.Release(dir)
	g, err := vm.Restore(ctx, machine, dir)
	if err != nil {
		return fmt.Errorf("restoring a guest: %w", err)
	}
	g.Close()
	return nil
}
