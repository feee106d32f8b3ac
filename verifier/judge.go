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
	j := o.newJudgement(t, at)
	j.visit(o.root, t.Root, ".", 0)
	j.judgeLinks()
	j.judgeInodes()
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
	f := bug(Symptom{Code: TreeNotValid})
	f.Path, f.Expected = ".", "the tree that some prefix of the workload leaves"
	f.Found = "a tree with the digest " + t.Digest().String()
	return []Finding{f}
}

// A judgement is one call of Judge.
type judgement struct {
	*Oracle
	Moment
	tree *tree.Tree

	seen    map[*life]*sighting
	order   []*life                     // of seen
	found   map[*family][]string        // the names found of each family
	blamed  map[*life]bool              // inodes with a finding about one of their names
	matches map[*slot]map[tree.ID]*life // what identify has decided by trial

	findings       []Finding
	layoutFindings []Finding // about what a digest does not cover
}

func (o *Oracle) newJudgement(t *tree.Tree, at Moment) *judgement {
	return &judgement{Oracle: o, Moment: at, tree: t, seen: map[*life]*sighting{}, found: map[*family][]string{}, blamed: map[*life]bool{}}
}

func (j *judgement) judgeInodes() {
	for _, n := range j.order {
		j.judgeInode(n, j.seen[n])
	}
}

func (v vow) finding(code Code, path, expected, found string) Finding {
	return Finding{
		Symptom: Symptom{Level: v.Level, Code: code},
		Path:    path, Expected: expected, Found: found,
		PromisedAt: v.made, Source: v.Source,
	}
}

// of returns f with the subject of its title.
func (f Finding) of(subject string) Finding {
	f.Subject = subject
	return f
}

func (j *judgement) report(f Finding) { j.findings = append(j.findings, f) }

// A sighting is an inode of the history in the recovered tree.
type sighting struct {
	*tree.Inode
	path string // of the names that it was found under, the one that it has had longest
	born int    // of that name's link
}

// visit notes that n is the recovered inode id, and judges the names below it.
func (j *judgement) visit(n *life, id tree.ID, name string, born int) {
	if seen := j.seen[n]; seen != nil {
		if born < seen.born {
			seen.path, seen.born = name, born
		}
		return
	}
	j.seen[n], j.order = &sighting{j.tree.Inodes[id], name, born}, append(j.order, n)
	if n.kind == tree.Directory {
		j.judgeEntries(n, j.tree.Inodes[id], name)
	}
}

func (j *judgement) judgeInode(n *life, got *sighting) {
	j.judgeAttributes(n, got.Inode, got.path)
	if n.kind == tree.File && !j.mayBeCutOff(n) {
		j.judgeData(n, got.Inode, got.path, j.judgeSize(n, got.Inode, got.path))
		j.judgeReserved(n, got.Inode, got.path)
	}
}

// repairTruncates says whether the repair cuts a file down to the blocks that it still has.
func (j *judgement) repairTruncates() bool {
	_, kept := j.rules[specs.NamesKeepData]
	return !kept
}

// mayBeCutOff says whether a file has given up a name since the last sync, on a file system whose repair may then truncate it.
func (j *judgement) mayBeCutOff(n *life) bool {
	synced := j.syncs.latest(j.Done).floor
	return j.repairTruncates() && slices.ContainsFunc(n.links, func(l *link) bool {
		places := l.places.upTo(j.Started)
		return synced < l.died && l.died <= j.Started || len(places) > 1 && synced < places[len(places)-1].since
	})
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
