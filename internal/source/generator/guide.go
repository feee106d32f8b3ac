package generator

import (
	"cmp"
	"math"
	"slices"

	"github.com/powercut/powercut/workload"
)

const (
	// candidates is how many stretches are drawn for each that is kept. More bring no gain.
	candidates = 8
	// mutants is how many are drawn for each that is kept.
	mutants = 4
	// slots is the size of a Guide's table. Features that share a slot count as one.
	slots = 1 << 21
)

// What operations cost a campaign, in recoveries: a promise takes one, and an ioctl a walk of the tree.
const (
	operationCost = 0.1
	callCost      = 0.4
	promiseCost   = 1.0
)

// A Guide counts how often each feature has been tried, and how often with a finding that was no news.
// Its size is fixed: as it fills, it forgets. One goroutine at a time may use it, and the generators that it guides.
type Guide struct {
	counts [slots]count
	used   int // slots
}

type count struct{ tried, known uint16 }

// Guided returns a generator that draws several candidates for each part of a workload, keeps the one
// whose features guide has seen least, and counts those as tried. With nil, it is as g.
func (g *Generator) Guided(guide *Guide) *Generator {
	guided := *g
	guided.guide = guide
	return &guided
}

// Avoid tells the guide of g that a workload, in which only the operations that failed
// have a "?", has shown a bug that was known. Features that keep doing so become rare.
func (g *Generator) Avoid(base, ops []workload.Op) {
	w, failed := g.treeAfter(base), failedIn(ops)
	for _, op := range ops {
		if !failed(op) {
			g.follow(w, op)
		}
	}
	for _, f := range distinct(w.features) {
		if n := &g.guide.counts[f.id%slots]; n.known < n.tried {
			n.known++
		}
	}
}

func distinct(features []feature) []feature {
	features = slices.Clone(features)
	slices.SortFunc(features, func(a, b feature) int { return cmp.Compare(a.id, b.id) })
	return slices.CompactFunc(features, func(a, b feature) bool { return a.id == b.id })
}

// add counts features as tried.
func (u *Guide) add(features []feature) {
	for _, f := range distinct(features) {
		n := &u.counts[f.id%slots]
		if n.tried == 0 {
			u.used++
		}
		if n.tried++; n.tried == math.MaxUint16 {
			*n = n.halved()
		}
	}
	if u.used > slots/2 {
		u.forget()
	}
}

func (n count) halved() count { return count{n.tried / 2, n.known / 2} }

// forget halves all counts, which frees the slots of the features that were tried once.
func (u *Guide) forget() {
	u.used = 0
	for i, n := range &u.counts {
		if u.counts[i] = n.halved(); n.tried > 1 {
			u.used++
		}
	}
}

// adjust divides the weight of an ioctl by how often it has been tried, so that a rare one has an early turn.
// Without a guide, it returns the weight as it is.
func (u *Guide) adjust(name string, weight int) int {
	if u == nil {
		return weight
	}
	return 1 + weight*math.MaxUint16/(1+int(u.counts[mix(hash(name))%slots].tried))
}

// worth estimates what some operations, which have the features, would find for their cost.
func (u *Guide) worth(ops []workload.Op, features []feature) float64 {
	var news, risk, cost float64
	for _, f := range distinct(features) {
		n := u.counts[f.id%slots]
		news += f.weight / float64(1+n.tried)
		// One finding says nothing, since a workload has hundreds of features.
		risk = max(risk, (float64(n.known)-1)/float64(1+n.tried))
	}
	for _, op := range ops {
		cost += operationCost
		if promises(op) {
			cost += promiseCost
		}
		if op.Call != nil {
			cost += callCost
		}
	}
	// Features multiply with the operations between two promises, but so do the ways for one to hide a bug.
	return news * (1 - risk) * (1 - risk) / cost / math.Pow(float64(len(ops)), 0.25)
}

// bestStretch adds the best of several stretches, most of which have a focus of their own. It ends as the first does:
// with a commit or with a lesser promise. A commit has few features, but those of later promises need it.
func (b *builder) bestStretch() {
	b.ops = slices.Clip(b.ops)
	start, best, most := *b, *b, -1.0
	var commits bool
	for i := range candidates {
		*b = start
		if i > 0 && b.chance(70) {
			b.focus = b.newFocus()
		}
		b.stretch()
		w := b.tree()
		if i == 0 {
			commits = len(w.changes) == 0
		}
		worth := b.from.guide.worth(b.ops[len(start.ops):], w.features)
		if commits == (len(w.changes) == 0) && worth > most {
			best, most = *b, worth
		}
	}
	*b = best
	b.from.guide.add(b.tree().features)
	b.tree().features = nil
}
