package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The cleaner drops a subvolume only after the last operation has returned.
func TestThePowerIsCutInBackgroundWork(t *testing.T) {
	t.Parallel()
	v := run(t, 0, written(t, "subvol S;write S/foo 0 4k;sync;subvol-delete S"), "--fs", "btrfs", "--keep", "all")
	states, err := filepath.Glob(filepath.Join(v.StatesDir, "state-*", "crash.qcow2"))
	check(t, err)
	roots := func(state string) string {
		raw := filepath.Join(t.TempDir(), "raw")
		check(t, exec.Command("qemu-img", "convert", "-O", "raw", state, raw).Run())
		out, err := exec.Command("btrfs", "inspect-internal", "dump-tree", "-t", "root", raw).Output()
		check(t, err)
		return string(out)
	}
	if last := roots(states[len(states)-1]); strings.Contains(last, "(256 ROOT_ITEM") {
		t.Errorf("the last state still has the subvolume:\n%s", last)
	}
	slices.Reverse(states)
	if !slices.ContainsFunc(states, func(state string) bool { return strings.Contains(roots(state), "ORPHAN_ITEM 256") }) {
		t.Error("in no state is the subvolume deleted and not yet dropped")
	}
}

func TestStatesOfTheFileSystem(t *testing.T) {
	t.Parallel()
	run(t, 0, shipped(t, "ioctls/btrfs-states"), "--fs", "btrfs")

	planted := filepath.Join(t.TempDir(), "planted")
	check(t, os.Mkdir(planted, 0o755))
	check(t, os.WriteFile(filepath.Join(planted, "spec.toml"), []byte(`extends = "btrfs"
[[ioctl]]
name = "BTRFS_IOC_QGROUP_CREATE"
durable = true
source = "planted: it is not durable"
`), 0o644))
	w := written(t, "ioctl BTRFS_IOC_QUOTA_CTL_enable .;settle;sync;ioctl BTRFS_IOC_QGROUP_CREATE . create=1 qgroupid=0x1000000000001")
	f := run(t, 1, w, "--specs", planted, "--fs", "planted", "--confirm", "1").find(t, "wrong-attribute")
	wantText(t, f.Title, "list of qgroups is older")
}
