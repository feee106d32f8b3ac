package e2e

import "testing"

func TestIoctlsSucceedAndRaiseNoAlarm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fs, name, mkfs string }{
		{"btrfs", "subvolumes", ""},
		{"ext4", "extents", ""},
		{"ext4", "flags", ""},
		{"f2fs", "atomic", ""},
		{"xfs", "grow", "-d size=300m"},
	} {
		t.Run(c.fs+"-"+c.name, func(t *testing.T) {
			run(t, 0, shipped(t, "ioctls/"+c.fs+"-"+c.name), "--fs", c.fs, "--mkfs-opts", c.mkfs, "--lose", "0")
		})
	}
}

// A spec that wrongly calls the setting of flags durable is found out only if the flags are read.
func TestLostInodeFlagsAreAFinding(t *testing.T) {
	t.Parallel()
	const table = `name = "FS_IOC_SETFLAGS_lock"`
	dir := changedSpec(t, "xfs", table, table+"\ndurable = true\nsource = \"this test\"")
	w := written(t, "creat foo;sync;ioctl FS_IOC_SETFLAGS_lock foo flags=FS_IMMUTABLE_FL")
	f := run(t, 1, w, "--fs", "xfs", "--specs", dir, "--lose", "0", "--confirm", "1").find(t, "wrong-attribute")
	wantText(t, f.Title, "inode flags")
}
