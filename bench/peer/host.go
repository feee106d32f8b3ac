package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
)

const (
	pollEvery = 250 * time.Millisecond
	// bootBudget bounds the core-seconds before the guest is ready. They are not counted, as powercut's boot is cached.
	bootBudget = 120
	logSize    = 2 << 30
)

// tuning has the options of powercut's own guests that speed up emulation, so that the peer has them too.
const tuning = "nokaslr norandmaps mitigations=off init_on_alloc=0 hardened_usercopy=off audit=0 lsm=capability " +
	"randomize_kstack_offset=off cgroup_disable=memory,io transparent_hugepage=never nowatchdog cryptomgr.notests " +
	"rcupdate.rcu_expedited=1 tsc=reliable no_timer_check psi=0 GODEBUG=asyncpreemptoff=1"

func profileOf(fs string) (*specs.Profile, error) {
	set, err := specs.Load()
	if err != nil {
		return nil, err
	}
	spec, err := set.Get(fs)
	if err != nil {
		return nil, err
	}
	return spec.Profile(specs.Options{})
}

// measure runs the loop on a file system for the budget. The tally has what there is, also after an error.
func measure(ctx context.Context, o options, fs string) (tally, error) {
	c, err := cache.Open()
	if err != nil {
		return tally{}, err
	}
	defer c.Close()
	disks, err := os.MkdirTemp("", "powercut-peer")
	if err != nil {
		return tally{}, err
	}
	defer func() { _ = os.RemoveAll(disks) }()
	args, err := prepare(ctx, c, o, fs, disks)
	if err != nil {
		return tally{}, err
	}
	if err := os.MkdirAll(o.out, 0o777); err != nil {
		return tally{}, err
	}
	console, err := os.Create(filepath.Join(o.out, fs+".log"))
	if err != nil {
		return tally{}, err
	}
	defer console.Close()
	qemu, err := meter.Start(ctx, console, "qemu-system-x86_64", args...)
	if err != nil {
		return tally{}, err
	}
	defer func() { _ = qemu.Stop() }() // it is interrupted, and the console has the reason if it ended sooner
	t, err := follow(qemu, console.Name(), o)
	t.fs = fs
	if err != nil {
		err = fmt.Errorf("%w; see %s", err, console.Name())
	}
	return t, err
}

// prepare makes the initramfs and the disks, and returns QEMU's arguments.
func prepare(ctx context.Context, c *cache.Cache, o options, fs, disks string) ([]string, error) {
	profile, err := profileOf(fs)
	if err != nil {
		return nil, err
	}
	k, err := kernel.Resolve(ctx, c, o.kernel)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	image, err := initramfs.Build(ctx, c, initramfs.Contents{
		Agent: self, Kernel: k,
		Programs:        append(o.programs(), "dmsetup", profile.Mkfs.Args[0], profile.Check.Args[0]),
		Modules:         append([]string{"virtio_pci", "virtio_blk", "dm_log_writes"}, profile.Modules...),
		OptionalModules: []string{"crc32c_generic", "crc32c_intel", "crc32_generic"},
	})
	if err != nil {
		return nil, err
	}
	commandLine := fmt.Sprintf("console=ttyS0 loglevel=1 panic=-1 %s %s=%s %s=%d",
		tuning, fsVariable, fs, seedVariable, o.seed)
	args := []string{"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-accel", "tcg", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand", "-m", "1024",
		"-kernel", k.Image, "-initrd", image.Path, "-append", commandLine}
	for i, size := range []int64{profile.DiskSize, logSize} {
		path := filepath.Join(disks, fmt.Sprint(i))
		if err := errors.Join(os.WriteFile(path, nil, 0o666), os.Truncate(path, size)); err != nil {
			return nil, err
		}
		file := strings.ReplaceAll(path, ",", ",,")
		args = append(args, "-drive", "if=virtio,format=raw,cache=unsafe,discard=unmap,file="+file)
	}
	return args, nil
}

// follow reads the console until the guest has had its budget since it was ready.
func follow(qemu *meter.Process, console string, o options) (t tally, _ error) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	var boot meter.Reading
	for ended := false; ; {
		select {
		case <-ticker.C:
		case <-qemu.Ended():
			ended = true
		}
		now := qemu.Read()
		text, err := os.ReadFile(console)
		if err != nil {
			return t, err
		}
		if !t.ready {
			boot = now
		}
		t, err = tallyOf(string(text))
		used := meter.Reading{CPU: now.CPU - boot.CPU, Wall: now.Wall - boot.Wall}
		t.cpu, t.seconds = used.CPU, used.Charge(o.stretch)
		switch {
		case err != nil || t.seconds >= o.minutes*60:
			return t, err
		case ended:
			return t, errors.New("QEMU ended early")
		case boot.Charge(o.stretch) > bootBudget:
			return t, errors.New("the guest does not start")
		}
	}
}
