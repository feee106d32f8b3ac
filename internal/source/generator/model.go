package generator

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

const (
	// maxTrees bounds the cost of the model. Near it, no more operations are
	// generated that leave a name or a handle in doubt.
	maxTrees    = 64
	maxFileSize = 64 << 10
)

// A model lists every tree that the operations so far may have left. The first
// is the one expected, on a file system that supports everything.
type model []*fsTree

// prediction says whether an operation will succeed.
type prediction int

const (
	unlikely prediction = iota // it fails in the expected tree
	likely
	certain // it succeeds in every tree, on every file system
)

func (m model) expected() *fsTree { return m[0] }

// after returns the model that follows op, and leaves m as it is.
func (m model) after(op workload.Op) (model, prediction) {
	var next model
	result, refusable := certain, rowOf(op.Verb).is(optional)
	for i, before := range m {
		w := before.clone()
		ok := w.apply(op)
		if !ok && i == 0 {
			result = unlikely
		} else if !ok || refusable {
			result = min(result, likely)
		}
		next = append(next, w)
		// A doubt about a size alone needs no tree of its own: size has bounds.
		if refusable && !w.sameNames(before) {
			next = append(next, before)
		}
	}
	return next, result
}

func (m model) withinLimits() bool {
	return len(m) <= maxTrees && !slices.ContainsFunc(m, func(w *fsTree) bool {
		return slices.ContainsFunc(w.inodes, func(n inode) bool { return n.size.most >= maxFileSize })
	})
}
