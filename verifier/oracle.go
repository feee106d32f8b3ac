package verifier

import (
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// Oracle judges recovered trees against one workload's history. It is immutable.
// Building it, and each judgement, takes time linear in the history and the tree.
type Oracle struct {
	rules       map[specs.Rule]specs.Promise
	relaxations []relaxation

	inodes map[tree.ID]*inodeHistory // by their IDs in the history
	root   *inodeHistory
	// recorded has the same inodes by their IDs in the recording, which are those of a recovered tree.
	recorded map[tree.ID]*inodeHistory
	byName   bool

	syncs     promises                 // those that cover everything
	syncTimes []int                    // when a sync returned, even if the file system is not held to it
	promised  []int                    // when any persistence operation returned
	valid     map[digest.Digest][]span // when the workload had each valid state

	atomicChanges []*atomicChange
	staging       map[tree.ID]*atomicChange // those that are under way, while the oracle is built
	unseenStamps  []int                     // when an operation returned that may have changed the time of any file
}

// NewOracle returns the oracle for a history, under a file system's rules.
// touched has validfinder.Result.Touched for each operation of the recording.
func NewOracle(history *validfinder.History, touched [][]tree.ID, rules map[specs.Rule]specs.Promise) *Oracle {
	o := &Oracle{rules: rules, relaxations: applicable(relaxations, rules)}
	o.build(history, touched)
	return o
}

func (o *Oracle) build(history *validfinder.History, touched [][]tree.ID) {
	o.inodes, o.recorded = map[tree.ID]*inodeHistory{}, map[tree.ID]*inodeHistory{}
	o.staging = map[tree.ID]*atomicChange{}
	o.apply(0, initialStep(history.Initial))
	o.root = o.inodes[history.Initial.Root]
	for id, n := range o.inodes {
		o.recorded[id], n.identified = n, true
	}
	for i := range history.Steps {
		step, t := &history.Steps[i], i+1
		o.apply(t, step)
		o.addPromises(t, step)
		o.recordAtomic(t, step)
		o.recordStamps(t, step)
		for k, id := range step.Touched {
			if n := o.inodes[id]; n != nil && k < len(touched[i]) && touched[i][k] != "" {
				o.recorded[touched[i][k]], n.identified = n, true
			}
		}
	}
	for _, n := range o.inodes {
		for _, d := range n.entries {
			for inode, set := range d.linkSets {
				d.linkSets[inode] = set.representative()
			}
		}
		for _, l := range n.links {
			l.linkSet = l.linkSet.representative()
		}
	}
	o.valid = validSpans(history)
}

// validSpans returns the times at which the tree had each digest. It is empty at times when the tree was not read.
func validSpans(history *validfinder.History) map[digest.Digest][]span {
	valid := map[digest.Digest][]span{}
	current, since := history.Initial.Digest(), 0
	for i, step := range history.Steps {
		if step.Valid != "" || len(step.Names) > 0 || len(step.Inodes) > 0 {
			valid[current] = append(valid[current], span{since, i})
			current, since = step.Valid, i+1
		}
	}
	valid[current] = append(valid[current], span{since, forever})
	return valid
}

// initialStep returns the step that makes a tree out of nothing.
func initialStep(t *tree.Tree) *validfinder.Step {
	var step validfinder.Step
	for _, id := range slices.Sorted(maps.Keys(t.Inodes)) {
		n := t.Inodes[id]
		step.Inodes = append(step.Inodes, validfinder.Change{Inode: id, Attributes: n.Attributes, Blocks: n.Blocks})
		for _, name := range slices.Sorted(maps.Keys(n.Entries)) {
			step.Names = append(step.Names, validfinder.Name{Dir: id, Name: name, Inode: n.Entries[name]})
		}
	}
	return &step
}
