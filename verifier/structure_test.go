package verifier_test

import (
	"syscall"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

func TestStructureAndUnstable(t *testing.T) {
	v := newTrial(t, []string{"mkdir A", "write foo 0 4k", "link foo bar"}).states[3]
	dir, file := v.lookup("A"), v.lookup("foo")
	fault := func(call string) func(*tree.Tree) {
		return func(t *tree.Tree) { t.Faults = []tree.Fault{{Call: call, Path: "foo", Errno: syscall.EIO}} }
	}
	for _, c := range []struct {
		name                string
		alter               func(*tree.Tree)
		structure, unstable string
	}{
		{"sound", func(*tree.Tree) {}, "ok", "ok"},
		{"other layout", func(t *tree.Tree) { t.Inodes[file].Number++ }, "ok", "ok"},
		{"subdirectories counted", func(t *tree.Tree) { t.Inodes[rootID].Links = 3 }, "ok", "bug wrong-attribute ."},
		{"subdirectories miscounted", func(t *tree.Tree) { t.Inodes[rootID].Links = 2 }, "bug wrong-attribute .", "bug wrong-attribute ."},
		{"link count too low", func(t *tree.Tree) { t.Inodes[file].Links = 1 }, "bug wrong-attribute bar", "bug wrong-attribute bar"},
		{"name gone", func(t *tree.Tree) { delete(t.Inodes[rootID].Entries, "foo") }, "bug wrong-attribute bar", "bug lost-name foo"},
		{"directory with two names", func(t *tree.Tree) { t.Inodes[rootID].Entries["B"] = dir }, "bug broken-rename A", "bug name-come-back B"},
		{"other data", func(t *tree.Tree) { t.Inodes[file].Blocks = nil }, "ok", "bug lost-data bar"},
		{"unreadable name", fault("lstat"), "bug lost-name foo", "bug lost-name foo"},
		{"unreadable data", fault("read"), "bug lost-data foo", "bug lost-data foo"},
	} {
		after := v.tree()
		c.alter(after)
		if got := verdictOf(verifier.Structure(after)); got != c.structure {
			t.Errorf("%s: Structure gives %s, want %s", c.name, got, c.structure)
		}
		if got := verdictOf(verifier.Unstable(v.tree(), after)); got != c.unstable {
			t.Errorf("%s: Unstable gives %s, want %s", c.name, got, c.unstable)
		}
	}
}
