package verifier

import (
	"path"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// Moment says when the power failed: Done operations had returned and Started,
// which is Done or one more, had been called.
type Moment struct{ Done, Started int }

// Promised returns the times after first, up to last, at which an operation returned with a promise.
// A tree that is allowed at first and at each of these is allowed all the way to last.
func (o *Oracle) Promised(first, last int) []int {
	from, _ := slices.BinarySearch(o.promised, first+1)
	to, _ := slices.BinarySearch(o.promised, last+1)
	return o.promised[from:max(from, to):max(from, to)]
}

// Judge returns what is wrong with a tree that was recovered from a failure at a moment.
//
// Each name, attribute and block must hold a value that it really had, no later
// than the moment and no earlier than the last returned operation that covers it.
// They need not all be from the same time, since no file system promises that.
func (o *Oracle) Judge(t *tree.Tree, at Moment) []Finding {
	j := &judgement{Oracle: o, Moment: at, tree: t, paths: map[*life]string{}, found: map[*family][]string{}, blamed: map[*life]bool{}}
	j.visit(o.root, t.Root, ".")
	j.judgeLinks()
	// A valid state that honours every promise passes, whichever inodes it is made of.
	if len(j.findings) > 0 && o.isValid(t, at) {
		j.findings = nil
	}
	return append(j.findings, j.layoutFindings...)
}

func (o *Oracle) isValid(t *tree.Tree, at Moment) bool {
	floor := 0
	if made := o.Promised(0, at.Done); len(made) > 0 {
		floor = made[len(made)-1]
	}
	return slices.ContainsFunc(o.valid[t.Digest()], func(s span) bool { return s.last >= floor && s.first <= at.Started })
}

// JudgeStrictly is SnapCC's rule: the whole tree equals one valid state, of any time.
// It needs a history that was split at every modifying operation.
func (o *Oracle) JudgeStrictly(t *tree.Tree) []Finding {
	if len(o.valid[t.Digest()]) > 0 {
		return nil
	}
	return []Finding{{Level: specs.Bug, Kind: NoValidState, Title: "the tree equals no valid state", Path: ".",
		Expected: "the tree that some prefix of the workload leaves", Found: "a tree with the digest " + t.Digest().String()}}
}

// A judgement is one call of Judge.
type judgement struct {
	*Oracle
	Moment
	tree *tree.Tree

	paths  map[*life]string     // where each inode was first found
	found  map[*family][]string // the names found of each family
	blamed map[*life]bool       // inodes with a finding about one of their names

	findings       []Finding
	layoutFindings []Finding // about what a digest does not cover
}

func (v vow) finding(kind Kind, title, path, expected, found string) Finding {
	return Finding{Level: v.Level, Kind: kind, Title: title, Path: path, Expected: expected, Found: found, PromisedAt: v.made, Source: v.Source}
}

func (j *judgement) report(f Finding) { j.findings = append(j.findings, f) }

// visit judges the recovered inode id, which is n, and all below it.
func (j *judgement) visit(n *life, id tree.ID, name string) {
	if _, seen := j.paths[n]; seen {
		return
	}
	j.paths[n] = name
	got := j.tree.Inodes[id]
	j.judgeAttributes(n, got, name)
	switch n.kind {
	case tree.File:
		j.judgeSize(n, got, name)
		j.judgeData(n, got, name)
		j.judgeReserved(n, got, name)
	case tree.Directory:
		j.judgeEntries(n, got, name)
	}
}

// pathAt returns the path that a slot had at time t.
func (j *judgement) pathAt(s *slot, t int) string {
	name := s.name
	for s.dir != j.root && len(s.dir.links) > 0 {
		parent := s.dir.links[0].places.at(t)
		if parent == nil {
			break
		}
		s, name = parent, path.Join(parent.name, name)
	}
	return name
}
