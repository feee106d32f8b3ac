package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// The paths and data of the findings show that each recovery had the key.
func TestEncryptedFilesAreJudged(t *testing.T) {
	t.Parallel()
	run(t, 0, shipped(t, "ioctls/ext4-encrypt"), "--lose", "0")
	w := written(t, "# mkfs: -O encrypt;mkdir A;encrypt A;write A/foo 0 4k;sync;write A/foo 0 4k;fsync A/foo")
	run(t, 0, w, "--fs", "f2fs", "--lose", "0")
	f := run(t, 1, w, "--fs", "ext4", "--mount-opts", "barrier=0", "--lose", "1", "--confirm", "1").find(t, "lost-data")
	if f.Path != "A/foo" {
		t.Errorf("got %+v", f)
	}
	compiled(t, "repro", contents(t, filepath.Join(f.Dir, "repro.c")))
}

// A crash during the receive shows files under temporary names, which are no finding.
func TestSendAndReceive(t *testing.T) {
	t.Parallel()
	w := written(t, "mkdir out;write foo 0 8k;snapshot . out/R ro;btrfs-send out/R .")
	run(t, 0, w, "--fs", "btrfs", "--lose", "0")
}

func TestALostDefaultSubvolumeIsAFinding(t *testing.T) {
	t.Parallel()
	const table = `name = "BTRFS_IOC_DEFAULT_SUBVOL"`
	dir := changedSpec(t, "btrfs", table, table+"\ndurable = true\nsource = \"this test\"")
	w := written(t, "subvol S;sync;ioctl BTRFS_IOC_DEFAULT_SUBVOL . id=256")
	f := run(t, 1, w, "--fs", "btrfs", "--specs", dir, "--lose", "0", "--confirm", "1").find(t, "wrong-attribute")
	wantText(t, f.Title, "default subvolume is older")
}

func TestAnInterruptedBalanceResumes(t *testing.T) {
	t.Parallel()
	w := written(t, "write foo 0 8k;sync;ioctl BTRFS_IOC_BALANCE_V2 . flags=BTRFS_BALANCE_DATA")
	c := command(t, "run", w, "--fs", "btrfs", "--jobs", "1", "--lose", "0", "-v").expect(t, 0)
	if !strings.Contains(c.stderr.String(), "balance: resume -d") {
		t.Errorf("no recovery has resumed the balance:\n%s", &c.stderr)
	}
}
