package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
)

const guestDisk = 256 << 20

// inGuest runs a shell script as root in a guest, with a disk of zeros as $0. It returns the output and the disk.
func inGuest(t *testing.T, modules, programs []string, script string) (string, io.ReaderAt) {
	t.Helper()
	c, err := cache.Open()
	check(t, err)
	defer c.Close()
	k, err := kernel.Resolve(t.Context(), c, "")
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	root, err := initramfs.Build(t.Context(), c, initramfs.Contents{Agent: self, Kernel: k,
		Modules: append(modules, "virtio_pci", "virtio_blk", "virtio_console"), Programs: append(programs, "sh", "mount")})
	check(t, err)
	kind, _, err := accel.Choose("auto")
	check(t, err)
	g, err := vm.Boot(t.Context(), vm.Config{Kernel: k.Image, Initramfs: root.Path, Accel: kind, DiskSize: guestDisk, Type: "proc", Timeout: 5 * time.Minute})
	check(t, err)
	defer g.Close()
	reply, err := g.Call(t.Context(), protocol.Run{Args: []string{"sh", "-ec", script, "{device}"}})
	check(t, err)
	if reply.Exit != 0 {
		t.Fatalf("the script exits with %d:\n%s", reply.Exit, reply.Output)
	}
	return reply.Output, g.Export.After(g.Export.Writes())
}

// The suite that passes on plain folders passes on btrfs subvolumes, which takes root and so a guest.
func TestSnapshotsOnBtrfs(t *testing.T) {
	t.Parallel()
	suite := filepath.Join(t.TempDir(), "snapshots.test")
	if out, err := exec.Command("go", "test", "-c", "-o", suite, "../snapshots").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	out, _ := inGuest(t, []string{"btrfs"}, []string{"mkfs.btrfs", suite}, `
		mkfs.btrfs -q $0
		mount -t btrfs $0 /mnt
		SNAPSHOTS_TEST_DIR=/mnt SNAPSHOTS_TEST_KIND=subvolumes SNAPSHOTS_TEST_QEMU_IMG=off snapshots.test -test.v -test.short`)
	wantText(t, out, "--- PASS", "\nPASS\n")
}

// The last state of a log that the kernel's own dm-log-writes made is the disk that it logged.
func TestStatesOfTheKernelsLog(t *testing.T) {
	t.Parallel()
	const size = 4 << 20
	_, disk := inGuest(t, []string{"ext4", "brd", "dm_log_writes"}, []string{"dmsetup", "mke2fs", "umount", "dd"}, `
		dmsetup --noudevsync create logged --table "0 8192 log-writes /dev/ram0 $0"
		mke2fs -q -t ext4 -b 4096 -O ^has_journal -E nodiscard -N 16 /dev/dm-0
		mount -t ext4 /dev/dm-0 /mnt
		echo kept > /mnt/file
		umount /mnt
		dmsetup message logged 0 mark unmounted
		dmsetup --noudevsync remove logged
		dd if=/dev/ram0 of=$0 bs=1M count=4 seek=128 conv=fsync`)
	dir := t.TempDir()
	log, logged := make([]byte, 16<<20), make([]byte, size)
	_, err := disk.ReadAt(log, 0)
	check(t, err)
	_, err = disk.ReadAt(logged, 128<<20)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "log"), log, 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "base"), make([]byte, size), 0o644))

	c := command(t, "states", filepath.Join(dir, "log"), "--base", filepath.Join(dir, "base"), "--out", filepath.Join(dir, "out"), "--json").expect(t, 0)
	wantText(t, c.stdout.String(), `"marks":2`) // the script's, and the one with which the kernel ends a log
	images, err := filepath.Glob(filepath.Join(dir, "out", "*", "crash.qcow2"))
	check(t, err)
	if last := flatten(t, images[len(images)-1]); !bytes.Equal(last, logged) || !bytes.Contains(last, []byte("kept\n")) {
		t.Error("the last state is not the disk")
	}
}
