package verifier

import (
	"cmp"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// A linkCount bounds how many names of one linkSet a tree may have.
type linkCount struct {
	possible int
	required []requiredLink
}

// A requiredLink is a link that has to be somewhere in the tree, and the promise that says so.
type requiredLink struct {
	*link
	promise
}

// judgeLinks checks what no single name shows. A link that was made durable must have one of the names
// that renames have given it since, and no link may have two.
func (j *judgement) judgeLinks() {
	var findings []Finding
	for _, n := range j.inodes {
		if j.reported[n] {
			continue
		}
		own := j.judgeLinksOf(n)
		if len(own) == 0 {
			own = j.judgeWhiteouts(n)
		}
		findings = append(findings, own...)
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Title(), b.Title()))
	})
	j.findings = append(j.findings, findings...)
}

func (j *judgement) judgeLinksOf(n *inodeHistory) []Finding {
	rule, atomic := j.rules[specs.AtomicRename]
	var findings []Finding
	for set, count := range j.countLinks(n) {
		names := j.foundPaths[set]
		switch {
		case len(names) > count.possible && atomic:
			both := strings.Join(names, " and ")
			f := promise{Promise: rule}.finding(RenameLeftBothNames, names[0], "one of the names", both)
			f.Subject, f.Claim = string(n.kind), j.notAllClaim(n, names)
			findings = append(findings, f)
		case len(names) < len(count.required):
			findings = append(findings, j.missing(count.required[0]))
		}
	}
	if len(findings) == 0 {
		return j.judgeNamed(n)
	}
	return findings
}

func (j *judgement) countLinks(n *inodeHistory) map[*linkSet]linkCount {
	counts := map[*linkSet]linkCount{}
	for _, l := range n.links {
		if l.places[0].since > j.Started || l.removed <= j.syncs.latest(j.Done).floor {
			continue
		}
		count := counts[l.linkSet]
		count.possible++
		if p, ok := j.requires(l); ok {
			count.required = append(count.required, requiredLink{l, p})
		}
		counts[l.linkSet] = count
	}
	return counts
}

// requires returns the gravest promise by which a link must be in the tree. It leaves out those that judgeEntries
// enforces, so what remains is about a link that has been renamed since, or whose directory may be gone.
func (j *judgement) requires(l *link) (gravest promise, ok bool) {
	if l.removed <= j.Started {
		return promise{}, false
	}
	rule, atomic := j.renameRule(l)
	places := l.places.upTo(j.Started)
	created, moved := places[0].since, places[len(places)-1].since
	consider := func(p promise) {
		if p.made < moved {
			if !atomic {
				return
			}
			p = p.under(rule)
		}
		if !ok || p.Level.Compare(gravest.Level) > 0 {
			gravest, ok = p, true
		}
	}
	if p := l.inode.namePromises.latest(j.Done); p.made >= created && p.made > 0 && j.keepsEachLink(l.inode) {
		consider(p)
	}
	// With no sync, p is the zero promise. It covers the links of the base image, which were created at time 0.
	if p := j.syncs.latest(j.Done); p.made >= created && p.made < moved {
		consider(promise{p.made, p.floor, cmp.Or(p.Promise, rule)})
	}
	// A promise for an earlier name counts as long as that name's directory is there.
	for i, place := range places[:len(places)-1] {
		d, left := place.value, min(places[i+1].since-1, j.Done)
		for _, p := range []promise{d.dir.entryPromises.latest(left), d.effects.latest(left)} {
			if j.seen[d.dir] != nil && p.made >= place.since && p.made > 0 {
				consider(p)
			}
		}
	}
	return gravest, ok
}

// renameRule returns the rule, if the file system has it, by which a link survives its renames. That is
// AtomicRename, or RenameOutlastsReuse if another file has taken a name that it left after the last sync.
func (j *judgement) renameRule(l *link) (specs.Promise, bool) {
	rule, atomic := j.rules[specs.AtomicRename]
	places := l.places.upTo(j.Started)
	isOther := func(other *link) bool { return other != nil && other != l && !other.leftBy(l) }
	lastTaken := map[*dirent]int{}
	for i, place := range places[:len(places)-1] {
		left := places[i+1].since
		taken, known := lastTaken[place.value]
		if !known {
			taken = place.value.values.lastHeld(j.Started, isOther)
			lastTaken[place.value] = taken
		}
		if atomic && taken >= left && left > j.syncs.latest(j.Done).floor {
			rule, atomic = j.rules[specs.RenameOutlastsReuse]
			break
		}
	}
	return rule, atomic
}

// keepsEachLink says whether an inode's namePromises are for each of its names, and not just for one.
func (j *judgement) keepsEachLink(n *inodeHistory) bool {
	_, ok := j.rules[specs.FsyncKeepsLinks]
	return ok || n.kind == tree.Directory
}

// missing returns the finding for a required link that the tree lacks.
func (j *judgement) missing(r requiredLink) (f Finding) {
	kind := string(r.inode.kind)
	promised, latest := r.places.at(r.made), r.places.at(j.Started)
	name, seen := j.pathAt(latest, j.Started), j.seen[r.inode]
	switch {
	case promised != latest:
		f = r.finding(RenameLeftNoName, name, j.pathAt(promised, r.made)+" or "+name, "neither")
		f.Subject = kind
	case seen != nil:
		f = r.finding(FsyncedLinkGone, name, "a "+kind, "it only as "+seen.path)
	default:
		f = r.finding(FsyncedInodeGone, name, "a "+kind, "no such name")
		f.Subject = kind
	}
	f.Claim = j.missingClaim(r)
	return f
}

// judgeNamed applies FsyncKeepsName. The rule does not say which name survives,
// so the file may be gone once any name that it had at the fsync has been removed.
func (j *judgement) judgeNamed(n *inodeHistory) []Finding {
	p := n.namePromises.latest(j.Done)
	if j.seen[n] != nil || p.made == 0 || j.keepsEachLink(n) {
		return nil
	}
	var named *link
	for _, l := range n.links {
		if l.places[0].since > p.made || l.removed <= p.made {
			continue
		}
		_, atomic := j.renameRule(l)
		renamed := l.places.at(p.made) != l.places.at(j.Started)
		if l.removed <= j.Started || renamed && !atomic {
			return nil
		}
		named = l
	}
	if named == nil {
		return nil
	}
	return []Finding{j.missing(requiredLink{named, p})}
}
