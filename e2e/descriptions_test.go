package e2e

import (
	"path/filepath"
	"testing"
)

// The first write takes its data from the description, and the second from the workload.
func TestEncodedWriteFromAnImportedDescription(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs("testdata/btrfs-x")
	check(t, err)
	w := written(t, "creat foo;ioctl BTRFS_IOC_ENCODED_WRITE_imported foo offset=0;"+
		"ioctl BTRFS_IOC_ENCODED_WRITE_imported foo offset=4k "+
		"iov.0.addr=`789cedc1010d000000c2a06eef1fca1e0e28000000e0dd000f3c203d`;fsync foo")
	flags := []string{"--fs", "btrfs-x", "--specs", dir, "--lose", "1", "--confirm", "1"}
	run(t, 0, w, flags...)
	lost := run(t, 1, w, append(flags, "--mount-opts", "nobarrier")...)
	compiled(t, "repro", contents(t, filepath.Join(lost.Findings[0].Dir, "repro.c")))
}
