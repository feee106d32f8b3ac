package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
)

// Debian's kernels have the driver for the guest's disks as a module.
func TestImageWithoutItsModulesIsRefused(t *testing.T) {
	t.Parallel()
	c, err := cache.Open()
	check(t, err)
	defer c.Close()
	k, err := kernel.Resolve(t.Context(), c, "newest")
	check(t, err)
	if _, err := os.Stat("/lib/modules/" + k.Release); err == nil {
		t.Skip("this machine has the modules of Linux " + k.Release)
	}
	image := filepath.Join(t.TempDir(), "vmlinuz")
	check(t, os.WriteFile(image, []byte(contents(t, k.BzImage)), 0o644))
	refused := command(t, "run", shipped(t, "bench-small"), "--fs", "ext4", "--kernel", image).expect(t, 2)
	wantText(t, refused.stderr.String(), "CONFIG_VIRTIO_BLK")
}
