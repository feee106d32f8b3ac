package e2e

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// The types of items in btrfs's tree of quotas, and the flags of its status.
const (
	qgroupStatus, qgroupInfo       = 240, 242
	rescanPending, countsAreUnsure = 2, 4
)

// No option makes btrfs count wrongly, so a wrong count is planted in an image. The real checker reads it.
func TestWrongQuotaCountsAreAFindingUnlessMarked(t *testing.T) {
	t.Parallel()
	set, err := specs.Load()
	check(t, err)
	spec, err := set.Get("btrfs")
	check(t, err)
	profile, err := spec.Profile(specs.Options{Mkfs: "-R quota"})
	check(t, err)
	for _, c := range []struct {
		excess, flags uint64
		damaged       bool
	}{{0, 0, false}, {4096, 0, true}, {4096, rescanPending, false}, {4096, countsAreUnsure, false}} {
		image := filepath.Join(t.TempDir(), "image")
		check(t, os.WriteFile(image, nil, 0o644))
		check(t, os.Truncate(image, profile.DiskSize))
		if exit, output := onHost(t, profile.Mkfs, image); exit != 0 {
			t.Fatal(output)
		}
		addToQuotaItems(t, image, map[byte]field{qgroupInfo: {8, c.excess}, qgroupStatus: {16, c.flags}})
		exit, output := onHost(t, profile.Check, image)
		f, damaged, err := verifier.ReadChecker(profile.Check, exit, output)
		if check(t, err); damaged != c.damaged {
			t.Errorf("%+v: the check exits with %d after:\n%s", c, exit, output)
		} else if damaged {
			wantText(t, f.Title(), "Counts for qgroup")
		}
	}
}

func onHost(t *testing.T, c specs.Command, image string) (exit int, output string) {
	t.Helper()
	program, err := initramfs.LookPath(c.Args[0])
	check(t, err)
	cmd := exec.CommandContext(t.Context(), program, specs.Fill(c.Args[1:], image, "", "")...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(out)
}

// A field is a 64-bit number in an item, and what to add to it.
type field struct {
	offset int
	add    uint64
}

// addToQuotaItems changes a field in the items of each type, in all leaves of the tree of quotas on a fresh image.
func addToQuotaItems(t *testing.T, image string, fields map[byte]field) {
	t.Helper()
	// The layouts are those of struct btrfs_header and struct btrfs_item.
	const used, leafSize, sumSize, ownerAt, countAt, headerSize, itemSize = 80 << 20, 16 << 10, 32, 88, 96, 101, 25
	const typeAt, dataAt, quotaTree = 8, 17, 8
	f, err := os.OpenFile(image, os.O_RDWR, 0)
	check(t, err)
	defer f.Close()
	leaf, le := make([]byte, leafSize), binary.LittleEndian
	for at := int64(0); at < used; at += leafSize {
		_, err := f.ReadAt(leaf, at)
		if check(t, err); le.Uint64(leaf[ownerAt:]) != quotaTree {
			continue
		}
		for item := range slices.Chunk(leaf[headerSize:][:itemSize*le.Uint32(leaf[countAt:])], itemSize) {
			change := fields[item[typeAt]]
			number := leaf[headerSize+int(le.Uint32(item[dataAt:]))+change.offset:]
			le.PutUint64(number, le.Uint64(number)+change.add)
		}
		le.PutUint32(leaf, crc32.Checksum(leaf[sumSize:], crc32.MakeTable(crc32.Castagnoli)))
		_, err = f.WriteAt(leaf, at)
		check(t, err)
	}
}
