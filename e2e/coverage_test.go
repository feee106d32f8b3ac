package e2e

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/workload"
)

// TestCoverage tries the default kernel's function tracer, or the KCOV of the kernel in POWERCUT_KCOV_KERNEL.
func TestCoverage(t *testing.T) {
	t.Parallel()
	name, want := os.Getenv("POWERCUT_KCOV_KERNEL"), coverage.KCOV
	if name == "" {
		want = coverage.Functions
	}
	checkCoverage(t, name, want)
}

// TestFunctionTracerOfOtherKernels tries the newest kernel, or those in POWERCUT_TRACER_KERNELS.
func TestFunctionTracerOfOtherKernels(t *testing.T) {
	t.Parallel()
	for name := range strings.FieldsSeq(cmp.Or(os.Getenv("POWERCUT_TRACER_KERNELS"), "newest")) {
		t.Run(name, func(t *testing.T) { checkCoverage(t, name, coverage.Functions) })
	}
}

func checkCoverage(t *testing.T, kernelName string, want coverage.Signal) {
	t.Helper()
	config, saved := saveMeasuringGuest(t, kernelName)
	restore := func() *vm.Guest {
		g, err := vm.Restore(t.Context(), config, saved)
		check(t, err)
		t.Cleanup(g.Close)
		return g
	}
	mount := protocol.Mount{Disk: protocol.Exported, Type: "ext4"}
	sync := protocol.Do{Op: &workload.Op{Verb: workload.Sync}}

	first := restore()
	if reply, err := first.Call(t.Context(), protocol.AskSignal{}); err != nil || reply.Signal != want {
		t.Fatalf("the signal is %q (%v), want %q", reply.Signal, err, want)
	}
	mkfs := protocol.Run{Args: []string{"mke2fs", "-q", "-t", "ext4", "{device}"}}
	clean := hitsOf(t, first, mkfs, mount, protocol.Probe{}, sync)
	crashed := first.Export.After(first.Export.Writes())
	clean = append(clean, hitsOf(t, first, protocol.Unmount{})...)
	first.Export.Load(crashed)
	mount.Recovers = true
	recovery := hitsOf(t, first, mount)
	apart := slices.DeleteFunc(slices.Clone(recovery), func(h coverage.Hit) bool { return !h.Recovery })
	if !ran(apart, "ext4_fill_super") || slices.ContainsFunc(clean, func(h coverage.Hit) bool { return h.Recovery }) {
		t.Errorf("want the recovery's coverage to be its own, with the code that a clean mount has run before: %v", apart)
	}
	if !ran(clean, "ext4_fill_super") || ran(clean, "do_one_pass") || !ran(recovery, "do_one_pass") {
		t.Errorf("want ext4_fill_super in a clean mount's %d hits, and the journal's do_one_pass only in the recovery's: %v", len(clean), recovery)
	}
	known := map[coverage.Point]string{}
	for _, hit := range slices.Concat(clean, recovery) {
		if _, twice := known[hit.Point]; twice {
			t.Errorf("%v is reported twice", hit)
		}
		known[hit.Point] = hit.Function
	}

	second := restore()
	second.Export.Load(crashed)
	again := hitsOf(t, second, mount)
	same := 0
	for _, hit := range again {
		if known[hit.Point] == hit.Function {
			same++
		}
	}
	// Not all: what runs depends on timing too.
	if !ran(again, "ext4_fill_super") || same < len(again)*9/10 {
		t.Errorf("of another guest's %d hits in the same recovery, the first guest had %d", len(again), same)
	}
}

func saveMeasuringGuest(t *testing.T, kernelName string) (config vm.Config, dir string) {
	t.Helper()
	c, err := cache.Open()
	check(t, err)
	t.Cleanup(func() { c.Close() })
	k, err := kernel.Resolve(t.Context(), c, kernelName)
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	root, err := initramfs.Build(t.Context(), c, initramfs.Contents{Agent: self, Kernel: k, Programs: []string{"mke2fs"},
		Modules: []string{"ext4", "virtio_pci", "virtio_blk", "virtio_console"}, OptionalModules: []string{"crc32c_generic"}})
	check(t, err)
	kind, _, err := accel.Choose("auto")
	check(t, err)
	config = vm.Config{Kernel: k.Image, Initramfs: root.Path, Accel: kind, DiskSize: 16 << 20, Type: "ext4", Timeout: 5 * time.Minute,
		Cover: []string{"ext4", "jbd2"}}
	dir = t.TempDir()
	check(t, vm.Save(t.Context(), config, dir))
	return config, dir
}

func hitsOf(t *testing.T, g *vm.Guest, requests ...protocol.Request) []coverage.Hit {
	t.Helper()
	for _, request := range requests {
		reply, err := g.Call(t.Context(), request)
		if err != nil || reply.Fault != nil || reply.Exit != 0 || reply.Overflow {
			t.Fatalf("%s: %v, fault %v, overflow %v, output %q", request.Action(), err, reply.Fault, reply.Overflow, reply.Output)
		}
	}
	hits, _ := g.Coverage()
	return hits
}

func ran(hits []coverage.Hit, function string) bool {
	return slices.ContainsFunc(hits, func(h coverage.Hit) bool { return h.Function == function })
}
