package verifier

import (
	"fmt"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

func TestDifferencesAreFromTheTreeAtTheCut(t *testing.T) {
	dir, file := tree.Attributes{Type: tree.Directory}, tree.Attributes{Type: tree.File}
	data := []tree.Block{{Sum: [32]byte{1}}}
	history := &validfinder.History{
		Initial: &tree.Tree{Root: "r", Inodes: map[tree.ID]*tree.Inode{"r": {Attributes: dir}}},
		Steps: []validfinder.Step{
			{Names: []validfinder.Name{{Dir: "r", Name: "a", Inode: "1"}}, Inodes: []validfinder.Change{{Inode: "1", Attributes: file, Blocks: data}}},
			{Names: []validfinder.Name{{Dir: "r", Name: "a"}, {Dir: "r", Name: "b", Inode: "1"}}},
			{Inodes: []validfinder.Change{{Inode: "1", Attributes: file, Blocks: []tree.Block{{}}}}},
		}}
	found := &tree.Tree{Root: "R", Inodes: map[tree.ID]*tree.Inode{
		"R": {Attributes: dir, Links: 2, Entries: map[string]tree.ID{"b": "X"}}, "X": {Attributes: file, Links: 1, Blocks: data}}}
	for at, want := range map[Moment]string{
		{Done: 0, Started: 0}: "b extra;",
		{Done: 1, Started: 1}: "a missing;b extra;",
		{Done: 1, Started: 2}: "",
		{Done: 2, Started: 2}: "",
		{Done: 3, Started: 3}: "b contents;",
	} {
		got := ""
		for _, d := range Differences(history, at, found) {
			got += fmt.Sprintf("%s %s;", d.Path, d.Aspect)
		}
		if got != want {
			t.Errorf("at %+v: got %q, want %q", at, got, want)
		}
	}
}
