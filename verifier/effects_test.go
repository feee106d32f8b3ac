package verifier_test

import (
	"syscall"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
)

// A disk has a root with the states of the file system, and a file foo.
type disk struct {
	label, qgroup string
	flags         uint64
	mode          uint32
	data          string
}

func (d disk) tree() *tree.Tree {
	root, foo := newNode(tree.Directory, syscall.S_IFDIR|0o755), newNode(tree.File, syscall.S_IFREG|d.mode)
	root.entries["foo"], foo.data = "foo", []byte(d.data)
	t := volume{rootID: root, "foo": foo}.tree()
	t.Inodes["foo"].States = map[string]uint64{"flags": d.flags}
	t.Inodes[rootID].Global = map[string]string{"label": d.label}
	if d.qgroup != "" {
		t.Inodes[rootID].Global["list of qgroups: 1/1"] = d.qgroup
	}
	return t
}

func TestDurableIoctlsAndStatesOfTheFileSystem(t *testing.T) {
	durable := validfinder.Promise{Scope: validfinder.Effects}
	history := &validfinder.History{Initial: disk{label: "one"}.tree()}
	for _, s := range []struct {
		disk
		promise validfinder.Promise
	}{
		{disk{"one", "", 0, 0o600, "new"}, validfinder.Promise{}},
		{disk{"one", "32m", 0, 0o600, "new"}, validfinder.Promise{}},
		{disk{"two", "32m", 8, 0o600, "new"}, durable},
		{disk{"two", "32m", 8, 0o600, "new"}, validfinder.Promise{Scope: validfinder.Inode, Inode: rootID}},
		{disk{"two", "32m", 8, 0o600, "newer"}, durable},
		{disk{"two", "32m", 8, 0o600, "newer"}, validfinder.Promise{Scope: validfinder.Everything}},
	} {
		step, now := validfinder.Step{Promise: s.promise, Gradual: true}, s.tree()
		for id, n := range now.Inodes {
			change := validfinder.Change{Inode: id, Attributes: n.Attributes}
			if done := len(history.Steps); done == 0 || done == 4 {
				change.Blocks = n.Blocks
			}
			step.Inodes = append(step.Inodes, change)
		}
		history.Steps = append(history.Steps, step)
	}
	oracle := verifier.NewOracle(history, make([][]tree.ID, len(history.Steps)), profileFor(t, "btrfs").Promises)
	for _, c := range []struct {
		why   string
		after int
		disk
		title string
	}{
		{"nothing is promised yet", 2, disk{"one", "", 0, 0, ""}, ""},
		{"pending data, mode and qgroup are not the ioctl's", 3, disk{"two", "", 8, 0, ""}, ""},
		{"the label is", 3, disk{"one", "", 8, 0, ""}, "the file system's label is older than the one made durable"},
		{"so is the flag", 3, disk{"two", "", 0, 0, ""}, "the value of the flags is older than the one made durable"},
		{"fsync of the root covers no qgroup", 4, disk{"two", "", 8, 0, ""}, ""},
		{"data that an ioctl wrote", 5, disk{"two", "", 8, 0, "newer"}, ""},
		{"is promised", 5, disk{"two", "", 8, 0, "new"}, "a file is shorter than was made durable"},
		{"sync covers all", 6, disk{"two", "", 8, 0o600, "newer"}, "the file system's list of qgroups is older than the one made durable"},
		{"a limit from nowhere", 2, disk{"one", "64m", 0, 0, ""}, "the file system's list of qgroups is one that it never had"},
	} {
		title := ""
		for _, f := range oracle.Judge(c.tree(), verifier.Moment{Done: c.after, Started: c.after}) {
			title += f.Title()
		}
		if title != c.title {
			t.Errorf("%s: got %q, want %q", c.why, title, c.title)
		}
	}
}
