package generator

import (
	"math"
	"slices"

	"github.com/powercut/powercut/workload"
)

// A feature is a way in which up to three changes meet each other and a promise, whatever the names of the files:
// "a committed file is renamed, a new one takes its old name, and that one is fsynced".
// Most crash bugs show in every workload that has some feature.
type feature struct {
	id     uint64
	weight float64
}

// The weights of features. There are fewer of the plain kinds, so a bug is likelier to lie in any one of them.
const (
	ofCall   = 16.0 // an ioctl, whatever it meets; each has code of its own that few programs run
	ofVerb   = 4.0
	ofSingle = 2.0 // one change and a promise
	ofPair   = 1.0
	ofFine   = 0.3 // any of those, with more of its circumstances
	ofTriple = 0.5
)

// These are factors on the weight of a feature.
const (
	ofSibling   = 0.3 // its last change shares only a directory with what is promised
	ofAttribute = 0.3 // for each change that is to neither names nor data
	ofGap       = 0.7 // for each other change in between, which may hide what the two would show
)

// featuresOfChange appends those that need no promise, since the power can fail inside the operation.
func (g *Generator) featuresOfChange(to []feature, w *fsTree, c change) []feature {
	weight := ofVerb
	if c.fromSpec {
		weight = ofCall
	}
	return append(to,
		feature{mix(c.what), weight},
		feature{mix(c.what, g.options), ofPair},
		feature{mix(c.how), ofPair},
		feature{mix(c.what, w.inodes[c.inode].past, 0), ofFine})
}

// featuresOfCommit appends those of a promise that covers everything. It is the last of changes.
func featuresOfCommit(to []feature, changes []change) []feature {
	commit := changes[len(changes)-1]
	for _, c := range changes[:len(changes)-1] {
		to = append(to, feature{mix(c.what, commit.what, 1), ofFine})
	}
	return to
}

// A neighbour is a change, and how it concerns the inode of a promise.
type neighbour struct {
	change
	relation uint64 // 0 if it does so only through a later change
	near     bool   // it has more in common with the inode than a directory
	latest   bool   // no promise lies between the two, unless it is that one
}

// featuresOfPromise appends those of op, the last of w's changes, which promises one inode.
func (g *Generator) featuresOfPromise(to []feature, w *fsTree, op workload.Op) []feature {
	promise, near := w.changes[len(w.changes)-1], w.neighbours(op)
	n := w.inodes[promise.inode]
	kind := mix(uint64(n.kind), hash(n.resource), bits(w.named(promise.inode)))
	for k, c := range near {
		if !c.latest {
			continue
		}
		share := 1.0
		if !c.near {
			share = ofSibling
		}
		to = append(to,
			feature{mix(c.what, c.relation, kind, promise.what), share * ofSingle},
			feature{mix(c.how, c.relation, kind), share * ofSingle},
			feature{mix(c.what, c.relation, g.options), share * ofFine},
			feature{mix(c.what, c.relation, n.past, uint64(n.durability)), share * ofFine})
		for j, b := range near[:k] {
			between := b.meets(c.change)
			if between == 0 && !b.near {
				continue
			}
			share := share * b.weight * c.weight * math.Pow(ofGap, float64(k-j-1))
			pair := mix(b.family, b.relation, c.family, c.relation, between, kind)
			to = append(to, feature{pair, share * ofPair}, feature{mix(pair, b.how, c.what), share * ofFine})
			if j > 0 {
				a := near[j-1]
				triple := mix(pair, a.family, a.relation, a.meets(b.change))
				to = append(to, feature{triple, share * a.weight * ofTriple})
			}
		}
	}
	return to
}

// neighbours returns the changes that concern the inode which op has just promised, the oldest first.
func (w *fsTree) neighbours(op workload.Op) (found []neighbour) {
	changes := w.changes
	target := changes[len(changes)-1].inode
	if !op.Modifies() {
		changes = changes[:len(changes)-1]
	}
	name := op.Path
	if name == "" {
		name = w.pathOf(target)
	}
	dir, latest := w.names[parent(name)], true
	for i, c := range slices.Backward(changes) {
		own := bits(c.inode == target, c.other == target, c.dir == target, c.destDir == target,
			name != "" && c.path == name, name != "" && c.dest == name, c.inode == dir && dir != target && c.path != "",
			c.inode == none) // which concerns every inode
		sibling := own == 0 && (c.dir == dir || c.destDir == dir)
		linked := slices.ContainsFunc(found, func(later neighbour) bool { return c.meets(later.change) != 0 })
		if own != 0 || sibling || linked || c.persists {
			found = append(found, neighbour{c, own<<1 | bits(sibling), own != 0, latest})
		}
		latest = latest && (!c.persists || i == len(w.changes)-1)
	}
	slices.Reverse(found)
	return found
}

// meets says which inodes and names c has in common with a later change. A common directory does not count.
func (c change) meets(later change) uint64 {
	same := func(a, b inodeID) bool { return a == b && a != none }
	reused := func(p workload.Path) bool { return p != "" && (p == later.path || p == later.dest) }
	return bits(same(c.inode, later.inode), same(c.inode, later.other), same(c.other, later.inode),
		same(c.inode, later.dir) || same(c.inode, later.destDir),
		same(c.dir, later.inode) || same(c.destDir, later.inode),
		c.inode != later.inode && (reused(c.path) || reused(c.dest)))
}
