package generator

import (
	"fmt"

	"github.com/powercut/powercut/workload"
)

// A policy is what an inherited ioctl has set on a directory, such as its encryption. It is empty where there is none.
type policy string

// setPolicy gives an empty directory the policy of a call. One that has a policy keeps it.
func (w *fsTree) setPolicy(id inodeID, c call) bool {
	wanted, n := policy(fmt.Sprint(c.Name, c.fields)), &w.inodes[id]
	if n.policy == "" && w.removable(w.pathOf(id), true) {
		n.policy = wanted
	}
	return n.policy == wanted
}

func (w *fsTree) policyAt(dir workload.Path) policy { return w.inodes[w.names[dir]].policy }

// fitsPolicy reports whether the policy of a directory lets it hold the inode. Special files have none to fit.
func (w *fsTree) fitsPolicy(dir workload.Path, id inodeID) bool {
	n := w.inodes[id]
	return w.policyAt(dir) == "" || w.policyAt(dir) == n.policy || n.kind == fifo || n.kind == node
}

// inhabit mostly writes a file in a directory that has just got a policy, since later operations favour recent files.
func (b *builder) inhabit(dir workload.Word) {
	if p := b.tree().pathOf(b.tree().inodeOf(dir)); b.remaining() > 1 && b.chance(85) {
		offset, length := b.span(b.chance(55))
		b.addAllowed(workload.Op{Verb: workload.Write, Path: child(p, b.fileName()), Offset: offset, Length: length})
	}
}
