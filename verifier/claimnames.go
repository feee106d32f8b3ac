package verifier

import (
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// mostPaths bounds the names that one claim lists.
const mostPaths = 16

func (f Finding) claiming(c *Claim) Finding {
	f.Claim = c
	return f
}

func lookUp(t *tree.Tree, name string) *tree.Inode {
	n := t.Inodes[t.Root]
	for part := range strings.SplitSeq(name, "/") {
		if n != nil && part != "." {
			n = t.Inodes[n.Entries[part]]
		}
	}
	return n
}

// occupants returns the links that a slot may hold, newest first, and whether it may be empty.
func (j *judgement) occupants(s *slot) (links []*link, empty bool) {
	if s == nil {
		return nil, true
	}
	links = s.values.allowed(j.Started, func(l *link, held int) bool {
		_, wrong := j.brokenFor(s, held)
		return !wrong && (l == nil || j.keeps(held, s.left[l.inode]))
	})
	empty = len(links) == 0 || slices.Contains(links, nil)
	if _, atomic := j.rules[specs.AtomicRename]; !atomic && !empty {
		// A rename that replaces a name may then leave it with neither file.
		v, _ := j.brokenFor(s, s.values.lastHeld(j.Started, func(l *link) bool { return l == nil }))
		empty = s.values.at(v.floor) != s.values.at(j.Started)
	}
	return slices.DeleteFunc(links, func(l *link) bool { return l == nil }), empty
}

// reach returns the inodes that a path may lead to, and whether it must lead to one.
func (j *judgement) reach(name string) (inodes map[*life]bool, certain bool) {
	if name == "." {
		return map[*life]bool{j.root: true}, true
	}
	dirs, certain := j.reach(path.Dir(name))
	inodes = map[*life]bool{}
	for dir := range dirs {
		links, empty := j.occupants(dir.entries[path.Base(name)])
		certain = certain && !empty
		for _, l := range links {
			inodes[l.inode] = true
		}
	}
	return inodes, certain
}

// mayBeOther says whether a path may lead to an inode other than n.
func (j *judgement) mayBeOther(name string, n *life) bool {
	inodes, _ := j.reach(name)
	delete(inodes, n)
	return len(inodes) > 0
}

// guard returns a path if it need not survive, and otherwise nothing.
func (j *judgement) guard(name string) string {
	if _, certain := j.reach(name); certain {
		return ""
	}
	return name
}

// about completes a claim, which may be nil, about the inode n that was found under a name.
func (j *judgement) about(n *life, name string, c *Claim) *Claim {
	if c != nil {
		c.Paths, c.Guard, c.Loose = []string{name}, j.guard(name), j.mayBeOther(name, n)
		c.from = j
	}
	return c
}

// slotClaim says that a name holds what it may.
func (j *judgement) slotClaim(s *slot, full string) *Claim {
	links, empty := j.occupants(s)
	if len(links) == 0 {
		return j.notAllClaim(nil, []string{full})
	}
	c := j.linkClaim(links[0], []string{full})
	if c == nil {
		return nil
	}
	if c.Guard = full; !empty {
		c.Guard = j.guard(path.Dir(full))
	}
	c.Loose = j.mayBeOther(path.Dir(full), s.dir) || c.Aspect != OfName && j.mayBeOther(full, links[0].inode)
	return c
}

// notAllClaim says that n, or with nil anything, is not under all of these names.
func (j *judgement) notAllClaim(n *life, names []string) *Claim {
	return &Claim{Paths: names, Absent: true, Loose: j.mayBeOtherAtAny(names, n), from: j}
}

func (j *judgement) mayBeOtherAtAny(names []string, n *life) bool {
	return slices.ContainsFunc(names, func(name string) bool { return j.mayBeOther(name, n) })
}

// missingClaim says that a link is in one of the places that it may be in.
func (j *judgement) missingClaim(r requirement) *Claim {
	var paths []string
	for _, l := range r.inode.links {
		if l.family == r.family || !j.keepsEachLink(r.inode) {
			paths = append(paths, j.pathsOf(l, nil)...)
		}
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) == 0 || len(paths) > mostPaths {
		return nil
	}
	c := j.linkClaim(r.link, paths)
	// What a directory's fsync promised goes with the directory.
	if c != nil && r.made != r.inode.nameVows.latest(j.Done).made && r.made != j.syncs.latest(j.Done).made {
		if place := r.places.at(r.made); place != nil && j.seen[place.dir] != nil {
			c.Guard = j.guard(j.seen[place.dir].path)
		}
	}
	return c
}

// pathsOf returns the paths that a link may have, or more than mostPaths of them. below lists the directories on the way here.
func (j *judgement) pathsOf(l *link, below []*life) (paths []string) {
	tried := map[*slot]bool{}
	for _, place := range l.places.upTo(j.Started) {
		s := place.value
		if tried[s] || len(paths) > mostPaths || slices.Contains(below, s.dir) {
			continue
		}
		tried[s] = true
		if links, _ := j.occupants(s); !slices.Contains(links, l) {
			continue
		}
		if s.dir == j.root {
			paths = append(paths, s.name)
		}
		for _, parent := range s.dir.links {
			for _, dir := range j.pathsOf(parent, append(below, s.dir)) {
				paths = append(paths, path.Join(dir, s.name))
			}
		}
	}
	return paths
}

// linkClaim says that one of some paths leads to a link's inode. If another
// inode was found there, it asks for something that tells the two apart.
func (j *judgement) linkClaim(l *link, paths []string) *Claim {
	var other *tree.Inode
	for _, name := range paths {
		got := lookUp(j.tree, name)
		if seen := j.seen[l.inode]; got != nil && (other != nil && other != got || seen != nil && seen.Inode == got) {
			return nil
		} else if got != nil {
			other = got
		}
	}
	c := &Claim{}
	if other != nil {
		if c = j.contrast(l, other); c == nil {
			return nil
		}
	}
	c.Paths, c.Guard, c.Loose, c.from = paths, "", false, j
	return c
}

// contrast returns what holds for a link's inode and not for another.
func (j *judgement) contrast(l *link, other *tree.Inode) *Claim {
	if other.Type != l.inode.kind {
		return &Claim{Aspect: OfType, Values: []string{string(l.inode.kind)}}
	}
	trial := &judgement{Oracle: j.Oracle, Moment: j.Moment, tree: j.tree}
	trial.judgeInode(l.inode, &sighting{Inode: other, path: "."})
	for _, f := range trial.findings {
		if f.Claim != nil {
			return f.Claim
		}
	}
	place := l.places.at(j.Started)
	if l.died <= j.Started || place == nil {
		return nil
	}
	return &Claim{Aspect: OfIdentity, Key: j.pathAt(place, j.Started)}
}
