package verifier

import (
	"slices"

	"github.com/powercut/powercut/tree"
)

// ByName returns the oracle for a file system whose IDs say nothing after a crash. A recovered
// inode is then any that has had its name: the newest as which it breaks no promise.
func (o Oracle) ByName() *Oracle {
	o.recorded, o.byName = nil, true
	return &o
}

// likeliest returns nil if the slot has never had an inode of that type.
func (j *judgement) likeliest(s *slot, id tree.ID, full string) *life {
	var candidates []*life
	for _, v := range slices.Backward(s.values.upTo(j.Started)) {
		if l := v.value; l != nil && l.inode.kind == j.tree.Inodes[id].Type && !slices.Contains(candidates, l.inode) {
			candidates = append(candidates, l.inode)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	fits := slices.IndexFunc(candidates, func(n *life) bool {
		trial := j.newJudgement(j.tree, j.Moment)
		trial.judgeAs(n, s, id, full)
		trial.judgeInodes()
		return len(trial.findings) == 0
	})
	return candidates[max(fits, 0)]
}
