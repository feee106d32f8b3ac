package verifier

import (
	"maps"
	"slices"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// Differences lists how a recovered tree differs from the one that the workload had at a moment.
// For a moment during an operation, it lists only what differs from both the tree before and the tree after.
func Differences(history *validfinder.History, at Moment, found *tree.Tree) []tree.Difference {
	// A history has no link counts, so they are left out. A link that differs shows as a name that does.
	unlinked := &tree.Tree{Root: found.Root, Inodes: map[tree.ID]*tree.Inode{}}
	for id, n := range found.Inodes {
		unlinked.Inodes[id] = &tree.Inode{Attributes: n.Attributes, Entries: n.Entries, Blocks: n.Blocks}
	}
	type place struct {
		path   string
		aspect tree.Aspect
	}
	after := map[place]bool{}
	for _, d := range tree.Diff(treeAt(history, at.Started), unlinked) {
		after[place{d.Path, d.Aspect}] = true
	}
	agreesAfter := func(d tree.Difference) bool { return !after[place{d.Path, d.Aspect}] }
	return slices.DeleteFunc(tree.Diff(treeAt(history, at.Done), unlinked), agreesAfter)
}

// treeAt returns the tree that t operations leave, without link counts.
func treeAt(history *validfinder.History, t int) *tree.Tree {
	result := &tree.Tree{Root: history.Initial.Root, Inodes: map[tree.ID]*tree.Inode{}}
	blocks := map[tree.ID]map[int64]tree.Block{}
	inode := func(id tree.ID) *tree.Inode {
		if result.Inodes[id] == nil {
			result.Inodes[id], blocks[id] = &tree.Inode{Entries: map[string]tree.ID{}}, map[int64]tree.Block{}
		}
		return result.Inodes[id]
	}
	change := func(id tree.ID, attributes tree.Attributes, changed []tree.Block) {
		inode(id).Attributes = attributes
		for _, b := range changed {
			blocks[id][b.Index] = b
		}
	}
	for id, n := range history.Initial.Inodes {
		change(id, n.Attributes, n.Blocks)
		maps.Copy(inode(id).Entries, n.Entries)
	}
	for _, step := range history.Steps[:t] {
		for _, c := range step.Inodes {
			change(c.Inode, c.Attributes, c.Blocks)
		}
		for _, name := range step.Names {
			inode(name.Dir).Entries[name.Name] = name.Inode
		}
	}
	for id, n := range result.Inodes {
		maps.DeleteFunc(n.Entries, func(_ string, child tree.ID) bool { return result.Inodes[child] == nil })
		for _, index := range slices.Sorted(maps.Keys(blocks[id])) {
			if b := blocks[id][index]; !b.Zero() {
				n.Blocks = append(n.Blocks, b)
			}
		}
	}
	return result
}
