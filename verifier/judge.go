package verifier

import (
	"path"
	"slices"

	"github.com/powercut/powercut/tree"
)

// Moment says when the power failed: the first Done operations had returned, and the first Started had been called.
// Started is Done or one more, unless operations overlap.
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
	// Other damage often comes with a tear or an old time. That is one fault, so these are judged only without it.
	if len(j.findings) == 0 {
		j.judgeAtomicChanges()
	}
	// A tree that equals a valid state from the last promise on passes, even if it is made of other inodes.
	if len(j.findings) > 0 && o.isValid(t, at) {
		j.findings = nil
	}
	if len(j.findings) == 0 && len(j.layoutFindings) == 0 {
		j.judgeTimes()
	}
	return append(j.findings, j.layoutFindings...)
}

func (o *Oracle) isValid(t *tree.Tree, at Moment) bool {
	floor := 0
	if made := o.Promised(0, at.Done); len(made) > 0 {
		floor = made[len(made)-1]
	}
	allowed := func(s span) bool { return s.last >= floor && s.first <= at.Started }
	return slices.ContainsFunc(o.valid[t.Digest()], allowed)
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

	// What the walk through the tree has found so far.
	seen       map[*inodeHistory]*foundInode
	order      []*inodeHistory // the keys of seen, as they were found
	foundPaths map[*linkSet][]string
	foundNames map[*dirent]foundName
	foundLinks map[*link]foundLink

	reported map[*inodeHistory]bool                // the inodes with a finding about one of their names
	matches  map[*dirent]map[tree.ID]*inodeHistory // what matchByTrial has decided

	findings       []Finding
	layoutFindings []Finding // about what a digest does not cover, so that a valid state does not clear them
}

func (o *Oracle) newJudgement(t *tree.Tree, at Moment) *judgement {
	return &judgement{
		Oracle: o, Moment: at, tree: t,
		seen:       map[*inodeHistory]*foundInode{},
		foundPaths: map[*linkSet][]string{},
		foundNames: map[*dirent]foundName{},
		foundLinks: map[*link]foundLink{},
		reported:   map[*inodeHistory]bool{},
	}
}

func (j *judgement) judgeInodes() {
	for _, n := range j.order {
		j.judgeInode(n, j.seen[n])
	}
}

// report adds a finding with its claim, which may be nil.
func (j *judgement) report(f Finding, c *Claim) {
	f.Claim = c
	j.findings = append(j.findings, f)
}

// A foundInode is an inode of the history as the recovered tree has it.
type foundInode struct {
	*tree.Inode
	// Of the links that it was found under, these are the path and the time of creation of the oldest.
	path    string
	created int
}

// visit notes that n is the recovered inode id, and judges the names below it.
func (j *judgement) visit(n *inodeHistory, id tree.ID, name string, created int) {
	if seen := j.seen[n]; seen != nil {
		if created < seen.created {
			seen.path, seen.created = name, created
		}
		return
	}
	j.seen[n], j.order = &foundInode{j.tree.Inodes[id], name, created}, append(j.order, n)
	if n.kind == tree.Directory {
		j.judgeEntries(n, j.tree.Inodes[id], name)
	}
}

func (j *judgement) judgeInode(n *inodeHistory, got *foundInode) {
	exempt := j.exemption(n)
	if exempt < exemptsAll {
		j.judgeAttributes(n, got.Inode, got.path)
	}
	if n.kind != tree.File || exempt >= exemptsContents {
		return
	}
	if j.inDoubt(n) {
		if exempt < exemptsData {
			j.judgeDoubtful(n, got)
		}
		return
	}
	before := len(j.findings)
	size := j.judgeSize(n, got.Inode, got.path)
	if exempt < exemptsData {
		j.judgeData(n, got.Inode, got.path, size)
		if len(j.findings) == before {
			j.judgeTail(n, got.Inode, got.path)
		}
	}
	j.judgeReserved(n, got.Inode, got.path)
}

// pathAt returns the path that a dirent had at time t.
func (j *judgement) pathAt(d *dirent, t int) string {
	name := d.name
	for d.dir != j.root && len(d.dir.links) > 0 {
		parent := d.dir.links[0].places.at(t)
		if parent == nil {
			break
		}
		d, name = parent, path.Join(parent.name, name)
	}
	return name
}
