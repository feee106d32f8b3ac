package validfinder

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/tree"
)

func TestCheckOfDeviceNodesAndKindsOfRename(t *testing.T) {
	file := &tree.Inode{Attributes: tree.Attributes{Type: tree.File, Mode: syscall.S_IFREG}}
	special := func(fileType, major, minor uint32) *tree.Inode {
		rdev := unix.Mkdev(major, minor)
		return &tree.Inode{Attributes: tree.Attributes{Type: tree.Special, Mode: fileType, Rdev: rdev}}
	}
	whiteout := special(syscall.S_IFCHR, 0, 0)
	// The root starts with one file, a. Each case gives what a and b are after its line.
	for _, c := range []struct {
		line string
		a, b *tree.Inode
		want tree.Aspect
	}{
		{"mknod b b 240 300", file, special(syscall.S_IFBLK, 240, 300), ""},
		{"mknod b b 240 300", file, special(syscall.S_IFBLK, 240, 44), "device number"},
		{"mknod b b 240 300", file, special(syscall.S_IFCHR, 240, 300), "mode"},
		{"mknod b s", file, special(syscall.S_IFSOCK, 0, 0), ""},
		{"mknod b s", file, nil, tree.Missing},
		{"noreplace a b", nil, file, ""},
		{"noreplace a b", file, file, tree.Extra},
		{"whiteout a b", whiteout, file, ""},
		{"whiteout a b", nil, file, tree.Missing},
		{"whiteout a b", file, file, OtherInode},
		{"whiteout a b", special(syscall.S_IFCHR, 0, 1), file, "device number"},
	} {
		root := &tree.Inode{Attributes: tree.Attributes{Type: tree.Directory}, Entries: map[string]tree.ID{"a": "old"}}
		b := newBuilder(&tree.Tree{Root: "root", Inodes: map[tree.ID]*tree.Inode{"root": root, "old": file}})
		result := Result{Inodes: map[tree.ID]*tree.Inode{}}
		see := func(name string, n *tree.Inode) {
			var id tree.ID
			if n != nil {
				id = map[bool]tree.ID{true: "old", false: "new"}[n == file]
				result.Inodes[id] = n
			}
			result.Names = append(result.Names, Name{"root", name, id})
		}
		ops := parse(t, c.line)
		if ops[0].Dest != "" {
			see("a", c.a)
		}
		see("b", c.b)
		b.add(ops[0], result)
		var got tree.Aspect
		if d := Check(&b.History, ops); d != nil {
			got = d.Aspect
		}
		if got != c.want {
			t.Errorf("%s, leaving %v and %v: got %q, want %q", c.line, c.a, c.b, got, c.want)
		}
	}
}
