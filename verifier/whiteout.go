package verifier

import (
	"path"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// With RENAME_WHITEOUT, a rename puts a new character device 0:0 at the old name, and rename(2) says that
// the whole operation is atomic. So under the rule AtomicRename, a tree that shows one half must show the other.

// recordWhiteout notes it if, at time t, a new whiteout has taken the place of a link that has moved.
func (d *dirent) recordWhiteout(t int) {
	before, now := d.values.at(t-1), d.values.at(t)
	if before != nil && before.removed == forever && now != nil && now.inode.whiteout && now.inode.created == t {
		before.whiteouts = append(before.whiteouts, now)
		before.inode.leftWhiteout = true
	}
}

// leftBy says whether l is a whiteout that a rename of another link left behind.
func (l *link) leftBy(moved *link) bool {
	_, found := slices.BinarySearchFunc(moved.whiteouts, l.inode.created, func(whiteout *link, t int) int {
		return whiteout.inode.created - t
	})
	return found && l.inode.whiteout
}

// A foundName is what the recovered tree has in a dirent.
type foundName struct {
	path  string
	inode *inodeHistory // nil if the name does not exist
	held  int           // the last time at which the dirent had that value
}

// A foundLink is a path at which the tree has a link, and the time at which the link first got that name.
type foundLink struct {
	path  string
	since int
}

// noteLink records that the name d leads to the recovered inode id, which is taken for n. That shows a rename to
// have reached the disk only if the ID proves it to be n, and if no other link to n has ever had that name.
func (j *judgement) noteLink(n *inodeHistory, d *dirent, id tree.ID, full string) {
	if !n.whiteout && !n.leftWhiteout || j.recorded[id] != n {
		return
	}
	var first version[*link]
	for _, v := range d.values.upTo(j.Started) {
		switch {
		case v.value == nil || v.value.inode != n:
		case first.value == nil:
			first = v
		case first.value != v.value:
			return
		}
	}
	if first.since > j.foundLinks[first.value].since {
		j.foundLinks[first.value] = foundLink{full, first.since}
	}
}

// judgeWhiteouts returns the finding for the first rename of n of which only the move or only the whiteout is there.
func (j *judgement) judgeWhiteouts(n *inodeHistory) []Finding {
	for _, moved := range n.links {
		for _, whiteout := range moved.whiteouts {
			t := whiteout.inode.created
			findings := j.requireHalf(moved, whiteout, t, RenameLeftNoWhiteout)
			if findings == nil {
				findings = j.requireHalf(whiteout, moved, t, WhiteoutWithoutRename)
			}
			if findings != nil {
				return findings
			}
		}
	}
	return nil
}

// requireHalf takes the two links that a rename placed at time t. If the tree shows the first there or further on,
// the name that the second got must have a value from time t or later, provided that its directory exists.
func (j *judgement) requireHalf(shown, required *link, t int, code Code) []Finding {
	rule, atomic := j.rules[specs.AtomicRename]
	proof, d := j.foundLinks[shown], required.places.at(t)
	got, judged := j.foundNames[d]
	if !atomic || proof.since < t || !judged || got.held >= t || j.reported[shown.inode] || j.reported[required.inode] {
		return nil
	}
	expected := "the " + string(required.inode.kind) + " from the rename, since " + proof.path + " is there"
	f := promise{Promise: rule}.finding(code, got.path, expected, "no such name")
	if got.inode != nil {
		f.Found = "the old " + string(got.inode.kind)
		return []Finding{f}
	}
	dir := path.Dir(got.path)
	loose := j.mayBeOther(proof.path, shown.inode) || j.mayBeOther(dir, d.dir) ||
		dir != path.Dir(proof.path) && j.guard(dir) != ""
	f.Claim = &Claim{Paths: []string{got.path}, Guard: proof.path, Loose: loose}
	return []Finding{f}
}
