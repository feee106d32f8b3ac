package specs_test

import (
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/powercut/powercut/workload"
)

// memory is size zero bytes with some 64-bit numbers, and a name at the offset nameAt.
func memory(size int, numbers map[int]uint64, nameAt int, name string) [][]byte {
	buffer := make([]byte, size)
	for offset, n := range numbers {
		binary.LittleEndian.PutUint64(buffer[offset:], n)
	}
	copy(buffer[nameAt:], name)
	return [][]byte{buffer}
}

func TestBtrfsOperations(t *testing.T) {
	ioctls := builtInSpec(t, "btrfs").Ioctls()
	for _, c := range []struct {
		line string
		on   workload.Path
		want workload.Call
	}{
		{"subvol S", ".", workload.Call{Request: 0x5000940e, Buffers: memory(4096, nil, 8, "S"), Changes: workload.ChangesNames}},
		{`subvol-delete "./@A/{P} b/"`, "@A", workload.Call{Request: 0x5000940f, Buffers: memory(4096, nil, 8, "{P} b"), Changes: workload.ChangesNames}},
		{"snapshot . A/S RO", "A", workload.Call{
			Request: 0x50009417, Buffers: memory(4096, map[int]uint64{16: 2}, 56, "S"),
			Files: []workload.FileArg{{Size: 4, Path: "."}}, Durable: true, Changes: workload.ChangesNames,
		}},
		{"ioctl BTRFS_IOC_DEFRAG_RANGE foo start=1 len=64k", "foo", workload.Call{
			Request: 0x40309410, Buffers: memory(48, map[int]uint64{0: 1, 8: 64 << 10}, 0, ""), Changes: workload.ChangesNothing,
		}},
		{"ioctl btrfs_ioc_sync .", ".", workload.Call{Request: 0x9408, Syncs: true, Changes: workload.ChangesNothing}},
		{"ioctl FS_IOC_SETFLAGS f flags=FS_NOCOW_FL|FS_SYNC_FL", "f", workload.Call{
			Request: 0x40086602, Buffers: memory(8, map[int]uint64{0: 0x800008}, 0, ""), Changes: workload.ChangesNothing,
		}},
	} {
		w, err := workload.Parse("a.pcw", []byte("? "+c.line), ioctls)
		if err != nil {
			t.Error(err)
			continue
		}
		c.want.Text = c.line
		want := workload.Op{Line: 1, Verb: workload.Ioctl, MayFail: true, Path: c.on, Call: &c.want}
		if !reflect.DeepEqual(w.Ops[0], want) || w.Ops[0].String() != "? "+c.line {
			t.Errorf("%s: got %+v on %q", c.line, w.Ops[0].Call, w.Ops[0].Path)
		}
	}
}

func TestIoctlRefusals(t *testing.T) {
	for _, c := range []struct {
		fs, line, want string
		unsupported    bool
	}{
		{"ext4", "SNAPSHOT . S", "snapshot is not supported by this file system (ext4), only by bcachefs, btrfs", true},
		{"xfs", "ioctl BTRFS_IOC_SYNC .", "BTRFS_IOC_SYNC is not supported", true},
		{"xfs", "ioctl FS_IOC_SETFLAG .", `unknown ioctl "FS_IOC_SETFLAG"; xfs has [FS_IOC_GETFLAGS FS_IOC_SETFLAGS`, false},
		{"btrfs", "snapshto . S", `did you mean "snapshot"?`, false},
		{"btrfs", "snapshot .", `DST is missing from "snapshot SRC DST [ro]"`, false},
		{"btrfs", "snapshot . S rw", `"rw" does not belong`, false},
		{"btrfs", "snapshot .. S", "leaves the file system", false},
		{"btrfs", "snapshot @h S", `the handle "@h" is not open`, false},
		{"btrfs", "subvol /S", "is absolute", false},
		{"btrfs", "subvol .", "the root cannot stand here", false},
		{"btrfs", "ioctl BTRFS_IOC_SYNC", "ioctl needs a name and a file", false},
		{"btrfs", "ioctl BTRFS_IOC_DEFRAG_RANGE f length=1", `unknown field "length"; there are [start len`, false},
	} {
		_, err := workload.Parse("a.pcw", []byte(c.line), builtInSpec(t, c.fs).Ioctls())
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, workload.ErrUnsupported) != c.unsupported {
			t.Errorf("%s on %s:\n got %v\nwant %s", c.line, c.fs, err, c.want)
		}
	}
}
