package verifier_test

import (
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// The ways in which the model crashes. They read the operations themselves,
// and share no code with the promises that the oracle works from.

// A crashStyle draws a state that a correct file system can recover to.
type crashStyle func(t *rapid.T, r *trial, at verifier.Moment) volume

// flushed returns the inode that the operation which led to a time flushed, or whether it flushed everything.
func (r *trial) flushed(time int) (id tree.ID, all bool) {
	if result := r.results[time-1]; result.Errno == 0 {
		switch r.ops[time-1].Verb {
		case workload.Sync:
			return "", true
		case workload.Fsync, workload.Fdatasync, workload.Swrite, workload.Msync, workload.Uringwrite:
			return result.Subject, false
		}
	}
	return "", false
}

// lastFlush returns the last time, up to done, of a sync or of a flush that matches.
func (r *trial) lastFlush(done int, matches func(tree.ID, workload.Op) bool) int {
	for ; done > 0; done-- {
		if id, all := r.flushed(done); all || id != "" && matches(id, r.ops[done-1]) {
			break
		}
	}
	return done
}

// journalled recovers the metadata of one time. Sizes lag behind it, and each
// block is of any time from its last flush to the one that newest gives.
func journalled(t *rapid.T, r *trial, at verifier.Moment, newest func(commit int) int) volume {
	commit := rapid.IntRange(r.lastFlush(at.Done, func(tree.ID, workload.Op) bool { return true }), at.Started).Draw(t, "commit")
	v := r.states[commit].clone()
	for _, id := range slices.Sorted(maps.Keys(v)) {
		if v[id].Type != tree.File {
			continue
		}
		var size int64
		floor := r.lastFlush(at.Done, func(flushed tree.ID, _ workload.Op) bool { return flushed == id })
		if then := r.states[rapid.IntRange(floor, commit).Draw(t, "time of size")][id]; then != nil {
			size = int64(len(then.data))
		}
		v[id].resize(size)
		for index := int64(0); index*tree.BlockSize < size; index++ {
			floor := r.lastFlush(at.Done, func(flushed tree.ID, op workload.Op) bool {
				whole := op.Verb == workload.Fsync || op.Verb == workload.Fdatasync
				return flushed == id && (whole || op.Offset < (index+1)*tree.BlockSize && index*tree.BlockSize < op.Offset+op.Length)
			})
			v[id].setBlock(index, r.states[rapid.IntRange(floor, newest(commit)).Draw(t, "time of block")][id].block(index))
		}
	}
	return v
}

// dataLags is delayed allocation: a size can be there without its data.
func dataLags(t *rapid.T, r *trial, at verifier.Moment) volume {
	return journalled(t, r, at, func(commit int) int { return commit })
}

// overwritesLead lets a block land in place ahead of the journal.
func overwritesLead(t *rapid.T, r *trial, at verifier.Moment) volume {
	return journalled(t, r, at, func(int) int { return at.Started })
}

// commitAndLog recovers the last commit and the inodes flushed since. An fsync that the log cannot express commits.
func commitAndLog(t *rapid.T, r *trial, at verifier.Moment) volume {
	commit := rapid.IntRange(r.lastFlush(at.Done, func(tree.ID, workload.Op) bool { return false }), at.Started).Draw(t, "commit")
	v := r.states[commit].clone()
	for time := commit + 1; time <= at.Done; time++ {
		id, _ := r.flushed(time)
		if id == "" {
			continue
		}
		live, verb := r.states[time], r.ops[time-1].Verb
		switch {
		case live[id].Type == tree.File && (verb == workload.Fdatasync || verb == workload.Msync):
			r.logExistence(v, id)
			v[id].data, v[id].reserved = live[id].data, live[id].reserved
		case r.whiteoutBetween(commit, time), !logNames(v, r.states[commit:time+1], id), !r.logEntries(v, live, id):
			v, commit = live.clone(), time
		default:
			v[id] = live[id].clone()
		}
	}
	return v
}

// whiteoutBetween says whether one was made after a time, up to another. The log cannot express its two halves.
func (r *trial) whiteoutBetween(after, upTo int) bool {
	return slices.ContainsFunc(r.ops[after:upTo], func(op workload.Op) bool { return op.Verb == workload.Whiteout })
}

// logExistence adds an inode as it was made, and empty, unless v has it.
func (r *trial) logExistence(v volume, id tree.ID) {
	if v[id] == nil {
		v[id] = r.states[slices.IndexFunc(r.states, func(state volume) bool { return state[id] != nil })][id].clone()
		v[id].data = nil
	}
}

type entry struct {
	dir  tree.ID
	name string
}

func (v volume) namesOf(id tree.ID) (names []entry) {
	for dir, n := range v {
		for name, child := range n.entries {
			if child == id {
				names = append(names, entry{dir, name})
			}
		}
	}
	return names
}

// logNames gives an inode its latest names. It cannot if the inode is a directory that is new or has moved,
// or has been in a directory that v lacks or under a name that another inode has, in v or by now.
func logNames(v volume, since []volume, id tree.ID) bool {
	live := since[len(since)-1]
	for _, state := range since {
		if live[id].Type == tree.Directory && !slices.Equal(state.namesOf(id), live.namesOf(id)) {
			return false
		}
		for _, e := range state.namesOf(id) {
			if e.dir != rootID && len(v.namesOf(e.dir)) == 0 {
				return false
			}
			for _, other := range []tree.ID{v[e.dir].entries[e.name], live[e.dir].entries[e.name]} {
				if other != "" && other != id {
					return false
				}
			}
		}
	}
	for _, e := range v.namesOf(id) {
		delete(v[e.dir].entries, e.name)
	}
	for _, e := range live.namesOf(id) {
		v[e.dir].entries[e.name] = id
	}
	return true
}

// logEntries adds the new children of a directory. It cannot if one has gone, or has come from elsewhere.
func (r *trial) logEntries(v, live volume, dir tree.ID) bool {
	if v[dir] == nil {
		return live[dir].Type == tree.File
	}
	for name, child := range v[dir].entries {
		if live[dir].entries[name] != child {
			return false
		}
	}
	for name, child := range live[dir].entries {
		if v[dir].entries[name] != child && (live[child].Type == tree.Directory || len(v.namesOf(child)) > 0) {
			return false
		}
	}
	for _, child := range live[dir].entries {
		r.logExistence(v, child)
	}
	return true
}
