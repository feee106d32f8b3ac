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

func lookUp(t *tree.Tree, name string) *tree.Inode {
	n := t.Inodes[t.Root]
	for part := range strings.SplitSeq(name, "/") {
		if n != nil && part != "." {
			n = t.Inodes[n.Entries[part]]
		}
	}
	return n
}

// allowedLinks returns the links that a dirent may hold, newest first, and whether it may be empty.
func (j *judgement) allowedLinks(d *dirent) (links []*link, empty bool) {
	if d == nil {
		return nil, true
	}
	links = d.values.allowed(j.Started, func(l *link, held int) bool {
		_, wrong := j.brokenFor(d, held)
		return !wrong && (l == nil || j.keeps(held, d.left[l.inode]))
	})
	empty = len(links) == 0 || slices.Contains(links, nil)
	if _, atomic := j.rules[specs.AtomicRename]; !atomic && !empty {
		// A rename that replaces a name may then leave it with neither file.
		p, _ := j.brokenFor(d, j.lastAbsent(d))
		empty = d.values.at(p.floor) != d.values.at(j.Started)
	}
	return slices.DeleteFunc(links, func(l *link) bool { return l == nil }), empty
}

// resolve returns the inodes that a path may lead to, and whether it must lead to one.
func (j *judgement) resolve(name string) (inodes map[*inodeHistory]bool, certain bool) {
	if name == "." {
		return map[*inodeHistory]bool{j.root: true}, true
	}
	dirs, certain := j.resolve(path.Dir(name))
	inodes = map[*inodeHistory]bool{}
	for dir := range dirs {
		links, empty := j.allowedLinks(dir.entries[path.Base(name)])
		certain = certain && !empty
		for _, l := range links {
			inodes[l.inode] = true
		}
	}
	return inodes, certain
}

// mayBeOther says whether a path may lead to an inode other than n.
func (j *judgement) mayBeOther(name string, n *inodeHistory) bool {
	inodes, _ := j.resolve(name)
	delete(inodes, n)
	return len(inodes) > 0
}

// guard returns the Guard of a claim that depends on a path: the path, or "" if it must exist anyway.
func (j *judgement) guard(name string) string {
	if _, certain := j.resolve(name); certain {
		return ""
	}
	return name
}

// about completes a claim, which may be nil, about the inode n that was found under a name.
func (j *judgement) about(n *inodeHistory, name string, c *Claim) *Claim {
	if c != nil {
		c.Paths, c.Guard, c.Loose = []string{name}, j.guard(name), j.mayBeOther(name, n)
		c.from = j
	}
	return c
}

// direntClaim says that a name leads to an inode that it is allowed to, or is absent if that is allowed.
func (j *judgement) direntClaim(d *dirent, full string) *Claim {
	links, empty := j.allowedLinks(d)
	if len(links) == 0 {
		return j.notAllClaim(nil, []string{full})
	}
	c := j.linkClaim(links[0], []string{full})
	if c == nil {
		return nil
	}
	c.Guard = full
	if !empty {
		c.Guard = j.guard(path.Dir(full))
	}
	c.Loose = j.mayBeOther(path.Dir(full), d.dir) || c.Aspect != OfName && j.mayBeOther(full, links[0].inode)
	return c
}

// notAllClaim says that at least one of the names does not exist, since n cannot have them all. n may be nil.
func (j *judgement) notAllClaim(n *inodeHistory, names []string) *Claim {
	return &Claim{Paths: names, Absent: true, Loose: j.mayBeOtherAtAny(names, n), from: j}
}

func (j *judgement) mayBeOtherAtAny(names []string, n *inodeHistory) bool {
	return slices.ContainsFunc(names, func(name string) bool { return j.mayBeOther(name, n) })
}

// missingClaim says that a link is in one of the places that it may be in.
func (j *judgement) missingClaim(r requiredLink) *Claim {
	var paths []string
	for _, l := range r.inode.links {
		if l.linkSet == r.linkSet || !j.keepsEachLink(r.inode) {
			paths = append(paths, j.pathsOf(l, nil)...)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) == 0 || len(paths) > mostPaths {
		return nil
	}
	c := j.linkClaim(r.link, paths)
	// A promise from the fsync of a directory holds only if that directory survives.
	if c != nil && r.made != r.inode.namePromises.latest(j.Done).made && r.made != j.syncs.latest(j.Done).made {
		if place := r.places.at(r.made); place != nil && j.seen[place.dir] != nil {
			c.Guard = j.guard(j.seen[place.dir].path)
		}
	}
	return c
}

// pathsOf returns the paths that a link may have. It stops once there are more than mostPaths.
// below has the directories that the recursion has come through, since renames can make a cycle of them.
func (j *judgement) pathsOf(l *link, below []*inodeHistory) (paths []string) {
	tried := map[*dirent]bool{}
	for _, place := range l.places.upTo(j.Started) {
		d := place.value
		if tried[d] || len(paths) > mostPaths || slices.Contains(below, d.dir) {
			continue
		}
		tried[d] = true
		if links, _ := j.allowedLinks(d); !slices.Contains(links, l) {
			continue
		}
		if d.dir == j.root {
			paths = append(paths, d.name)
		}
		for _, parent := range d.dir.links {
			for _, dir := range j.pathsOf(parent, append(below, d.dir)) {
				paths = append(paths, path.Join(dir, d.name))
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
		if got == nil {
			continue
		}
		seen := j.seen[l.inode]
		if other != nil && other != got || seen != nil && seen.Inode == got {
			return nil
		}
		other = got
	}
	c := &Claim{}
	if other != nil {
		c = j.distinguish(l, other)
	}
	if c == nil {
		return nil
	}
	c.Paths, c.Guard, c.Loose, c.from = paths, "", false, j
	return c
}

// distinguish returns a claim that a link's inode passes and another inode fails, or nil if it finds none.
func (j *judgement) distinguish(l *link, other *tree.Inode) *Claim {
	if other.Type != l.inode.kind {
		return &Claim{Aspect: OfType, Values: []string{string(l.inode.kind)}}
	}
	trial := &judgement{Oracle: j.Oracle, Moment: j.Moment, tree: j.tree}
	trial.judgeInode(l.inode, &foundInode{Inode: other, path: "."})
	for _, f := range trial.findings {
		if f.Claim != nil {
			return f.Claim
		}
	}
	place := l.places.at(j.Started)
	if l.removed <= j.Started || place == nil {
		return nil
	}
	return &Claim{Aspect: OfIdentity, Key: j.pathAt(place, j.Started)}
}
