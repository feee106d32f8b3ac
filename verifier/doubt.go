package verifier

import (
	"slices"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// recordDoubts gives each file the parts of it whose writeback may have failed.
func recordDoubts(o *Oracle, t int, step *validfinder.Step) {
	for _, d := range step.Doubts {
		if n := o.inodes[d.Inode]; n != nil {
			n.doubts.set(t, d)
		}
	}
}

// doubtful returns the ranges of a file that may hold anything at the moment of the judgement.
func (j *judgement) doubtful(n *inodeHistory) (ranges []tree.Range) {
	for _, d := range n.doubts.upTo(j.Started) {
		if j.Done < d.value.Until {
			ranges = append(ranges, d.value.Range)
		}
	}
	return ranges
}

// inDoubt says whether some of a file's writeback may have failed.
func (j *judgement) inDoubt(n *inodeHistory) bool { return len(j.doubtful(n)) > 0 }

// judgeDoubtful judges a file that is in doubt. Its size on the disk may follow its writeback, so that is not judged.
// What lies past its end counts as zeros, which shows if promised data was cut off.
func (j *judgement) judgeDoubtful(n *inodeHistory, got *foundInode) {
	j.judgeData(n, got.Inode, got.path, max(got.Size, n.sizes.at(j.Started).bytes))
}

// holdsBlock says whether one of some ranges holds the block at an index.
func holdsBlock(ranges []tree.Range, index int64) bool {
	offset := index * tree.BlockSize
	return slices.ContainsFunc(ranges, func(r tree.Range) bool { return r.Start <= offset && offset < r.End })
}
