package generator

import (
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// An action is an operation that runs a program of the spec's.

// madeByAction is the kind of volume that an action makes.
const madeByAction = "command"

func (g *Generator) actionOf(op workload.Op) (specs.Action, []workload.Word, bool) {
	if op.Call == nil || op.Call.Program == nil {
		return specs.Action{}, nil, false
	}
	words := op.Call.Words()
	a, ok := g.actions[string(words[0])]
	return a, words[1:], ok
}

// savers lists the actions that save a tree.
func (g *Generator) savers() []string {
	return slices.DeleteFunc(sortedKeys(g.actions), func(name string) bool { return g.actions[name].Saves < 0 })
}

func (b *builder) anyAction() bool { return b.addAction(pickWeighted(b.random, b.focus.actions)) }

// addAction adds a with random values. If it needs a saved tree and there is none, it first adds
// an action that saves one, and then a change.
func (b *builder) addAction(a specs.Action) bool {
	savers := slices.DeleteFunc(b.from.savers(), func(name string) bool {
		return b.from.uses[name] == unused || b.from.actions[name].Needs >= 0
	})
	if a.Needs >= 0 && len(b.tree().saved) == 0 && len(savers) > 0 {
		saved := b.addAction(b.from.actions[pick(b.random, savers...)])
		if saved && len(b.focus.verbs) > 0 {
			b.retry(b.anyVerb)
		}
	}
	words := []workload.Word{workload.Word(a.Name)}
	for i, values := range a.Values {
		if i == a.Needs {
			values = sortedKeys(b.tree().saved)
		}
		words = append(words, workload.Word(pick(b.random, values...)))
	}
	op, err := workload.ReadIoctl(words, b.from.spec.Ioctls())
	return err == nil && b.prepare(a.Preparation(words[1:])) && b.add(op)
}

// applyAction does to w what an action does, and reports whether it succeeds.
func (w *fsTree) applyAction(a specs.Action, args []workload.Word) bool {
	var needed *fsTree
	if a.Needs >= 0 {
		if needed = w.saved[string(args[a.Needs])]; needed == nil {
			return false
		}
	}
	if a.Saves >= 0 {
		if w.saved[string(args[a.Saves])] != nil {
			return false
		}
		saved := map[string]*fsTree{string(args[a.Saves]): w.clone()}
		maps.Copy(saved, w.saved)
		w.saved = saved
	}
	if a.Makes >= 0 {
		dir := workload.Path(args[a.Makes])
		if !w.makeVolume(dir, madeByAction, "") {
			return false
		}
		if needed != nil {
			w.copyTree(needed, dir)
		}
	}
	if a.Restores {
		// What becomes of an open file is up to the file system, and differs from one run to the next.
		if len(w.handles) > 0 {
			return false
		}
		maps.DeleteFunc(w.names, func(p workload.Path, id inodeID) bool { return p != "." && w.inRoot(id) })
		w.copyTree(needed, ".")
	}
	return true
}

func (w *fsTree) inRoot(id inodeID) bool {
	return w.inodes[id].volume == none && w.inodes[id].resource == ""
}

// copyTree copies into dir all of another tree that is in no volume.
func (w *fsTree) copyTree(from *fsTree, dir workload.Path) {
	copies := map[inodeID]inodeID{}
	for _, name := range sortedKeys(from.names) {
		id := from.names[name]
		if name == "." || !from.inRoot(id) {
			continue
		}
		if copies[id] == none {
			n := from.inodes[id]
			n.volume = w.volumeAt(dir)
			copies[id] = w.add(n)
		}
		if dir != "." {
			name = dir + "/" + name
		}
		w.names[name] = copies[id]
	}
}
