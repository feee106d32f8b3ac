package verifier

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/tree"
)

// ByName returns the oracle for a file system whose IDs say nothing after a crash. A recovered
// inode is then any that has had its name: the newest as which it breaks no promise.
func (o Oracle) ByName() *Oracle {
	o.recorded, o.byName = nil, true
	return &o
}

// identify returns the inode of the history that a recovered one is, or nil if the slot has never had one of
// that type. The recording does not learn the IDs of inodes that no operation names, such as a snapshot
// and all in it, so those too go by their name.
func (j *judgement) identify(s *slot, id tree.ID, full string) *life {
	kind := j.tree.Inodes[id].Type
	if n := j.recorded[id]; n != nil && n.kind == kind {
		return n
	}
	var newest *life
	var candidates []*life
	for _, v := range slices.Backward(s.values.upTo(j.Started)) {
		if l := v.value; l != nil && l.inode.kind == kind {
			newest = cmp.Or(newest, l.inode)
			if (j.byName || !l.inode.identified) && !slices.Contains(candidates, l.inode) {
				candidates = append(candidates, l.inode)
			}
		}
	}
	if len(candidates) == 0 {
		return newest
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	return j.matchByTrial(candidates, s, id, full)
}

// matchByTrial returns the first candidate as which a recovered inode, and all below it, breaks no promise, or else
// the first of all. Trials share their answers: each directory would otherwise double the work for those below it.
func (j *judgement) matchByTrial(candidates []*life, s *slot, id tree.ID, full string) *life {
	if n := j.matches[s][id]; n != nil {
		return n
	}
	if j.matches == nil {
		j.matches = map[*slot]map[tree.ID]*life{}
	}
	if j.matches[s] == nil {
		j.matches[s] = map[tree.ID]*life{}
	}
	// Set before the trials, so that they end even in a directory that contains itself.
	j.matches[s][id] = candidates[0]
	for _, n := range candidates {
		trial := j.newJudgement(j.tree, j.Moment)
		trial.matches = j.matches
		trial.judgeAs(n, s, id, full)
		trial.judgeInodes()
		if len(trial.findings) == 0 {
			j.matches[s][id] = n
			break
		}
	}
	return j.matches[s][id]
}
