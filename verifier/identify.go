package verifier

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/tree"
)

// ByName returns the oracle for a file system whose inode IDs change in a crash. A recovered inode is then taken
// for one that has had its name: the newest with which it breaks no promise.
func (o Oracle) ByName() *Oracle {
	o.recorded, o.byName = nil, true
	return &o
}

// identify returns the inode of the history that a recovered one is, or nil if the dirent has never named one of
// that type. It goes by the ID where that is known, and otherwise by the name. The recording does not learn
// the IDs of inodes that no operation names, such as a snapshot and all in it.
func (j *judgement) identify(d *dirent, id tree.ID, full string) *inodeHistory {
	kind := j.tree.Inodes[id].Type
	if n := j.recorded[id]; n != nil && n.kind == kind {
		return n
	}
	var newest *inodeHistory
	var candidates []*inodeHistory
	for _, v := range slices.Backward(d.values.upTo(j.Started)) {
		if v.value == nil || v.value.inode.kind != kind {
			continue
		}
		n := v.value.inode
		newest = cmp.Or(newest, n)
		if (j.byName || !n.identified) && !slices.Contains(candidates, n) {
			candidates = append(candidates, n)
		}
	}
	if len(candidates) == 0 {
		return newest
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	return j.matchByTrial(candidates, d, id, full)
}

// matchByTrial judges a recovered inode, and all below it, as each candidate in turn. It returns the first that gives
// no finding, or else the first of all. The answers are cached, or each level of directories would double the work.
func (j *judgement) matchByTrial(candidates []*inodeHistory, d *dirent, id tree.ID, full string) *inodeHistory {
	if n := j.matches[d][id]; n != nil {
		return n
	}
	if j.matches == nil {
		j.matches = map[*dirent]map[tree.ID]*inodeHistory{}
	}
	if j.matches[d] == nil {
		j.matches[d] = map[tree.ID]*inodeHistory{}
	}
	// Set before the trials, so that they end even in a directory that contains itself.
	j.matches[d][id] = candidates[0]
	for _, n := range candidates {
		trial := j.newJudgement(j.tree, j.Moment)
		trial.matches = j.matches
		trial.judgeAs(n, d, id, full)
		trial.judgeInodes()
		if len(trial.findings) == 0 {
			j.matches[d][id] = n
			break
		}
	}
	return j.matches[d][id]
}
