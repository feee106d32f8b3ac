package verifier

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// judgeEntries holds each name that a directory has, or ever had, against its slot's history.
func (j *judgement) judgeEntries(dir *life, got *tree.Inode, dirPath string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(got.Entries)), maps.Keys(dir.entries))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		s := cmp.Or(dir.entries[name], &slot{dir: dir, name: name})
		if id, full := got.Entries[name], path.Join(dirPath, name); id == "" {
			j.judgeAbsent(s, full)
		} else {
			j.judgeAs(j.identify(s, id, full), s, id, full)
		}
	}
}

func (j *judgement) brokenFor(s *slot, held int) (vow, bool) {
	return broken(held, j.Done, j.syncs, s.dir.entryVows, s.vows, s.effects)
}

func (j *judgement) judgeAbsent(s *slot, full string) {
	v, ok := j.brokenFor(s, s.values.lastHeld(j.Started, func(l *link) bool { return l == nil }))
	if !ok {
		return
	}
	promised := s.values.at(v.floor)
	f := v.finding(DurableNameGone, full, "a "+string(promised.inode.kind), "no such name")
	if s.values.at(j.Started) != promised {
		// The slot was never empty, so a rename replaced it. Only an atomic one rules out a moment with neither file.
		rule, atomic := j.rules[specs.AtomicRename]
		if !atomic {
			return
		}
		f = v.under(rule).finding(ReplacedNameGone, full, "the old file or the new one", "no such name")
	}
	j.blamed[promised.inode] = true
	j.report(f.claiming(j.slotClaim(s, full)))
}

// judgeAs takes the recovered inode in a slot for n, which is nil if it is none of the history's.
func (j *judgement) judgeAs(n *life, s *slot, id tree.ID, full string) {
	kind := j.tree.Inodes[id].Type
	held := s.values.lastHeld(j.Started, func(l *link) bool { return l != nil && l.inode == n })
	if held == never {
		if rule, ok := j.rules[specs.NoForeignNames]; ok {
			j.report(vow{Promise: rule}.finding(NameHasForeignFile, full, j.describe(s, j.Done), "another "+string(kind)).
				claiming(j.slotClaim(s, full)))
		} else {
			j.judgeAbsent(s, full) // whatever this is, it is not what was promised
		}
		return
	}
	family := s.families[n]
	j.found[family] = append(j.found[family], full)
	if v, ok := broken(held, j.Done, j.syncs, s.dir.entryVows, s.vows, s.effects, s.left[n]); ok {
		j.blamed[n] = true
		if want := s.values.at(v.floor); want == nil {
			j.report(v.finding(RemovedNameBack, full, "no such name", "the old "+string(kind)).
				claiming(j.slotClaim(s, full)))
		} else {
			j.blamed[want.inode] = true
			j.report(v.finding(NameHasOldFile, full, "the new "+string(want.inode.kind), "the old "+string(kind)).
				claiming(j.slotClaim(s, full)))
		}
	}
	j.visit(n, id, full, s.values.at(held).places[0].since)
}

func (j *judgement) describe(s *slot, t int) string {
	if l := s.values.at(t); l != nil {
		return "the workload's " + string(l.inode.kind)
	}
	return "no such name"
}

// A tally counts one family's links.
type tally struct {
	possible int
	required []requirement
}

// A requirement is a link that has to be somewhere.
type requirement struct {
	*link
	vow
}

// judgeLinks checks what no single slot shows: that a link which was made durable
// is in one of its places, however it has been renamed since, and in no more than one.
func (j *judgement) judgeLinks() {
	var findings []Finding
	for _, n := range j.inodes {
		if !j.blamed[n] {
			findings = append(findings, j.judgeLinksOf(n)...)
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Title(), b.Title())) })
	j.findings = append(j.findings, findings...)
}

func (j *judgement) judgeLinksOf(n *life) []Finding {
	rule, atomic := j.rules[specs.AtomicRename]
	tallies := map[*family]*tally{}
	for _, l := range n.links {
		if l.places[0].since > j.Started || l.died <= j.syncs.latest(j.Done).floor {
			continue
		}
		head := l.family
		if tallies[head] == nil {
			tallies[head] = &tally{}
		}
		tallies[head].possible++
		if v, ok := j.requires(l); ok {
			tallies[head].required = append(tallies[head].required, requirement{l, v})
		}
	}
	var findings []Finding
	for head, t := range tallies {
		switch names := j.found[head]; {
		case len(names) > t.possible && atomic:
			findings = append(findings, vow{Promise: rule}.finding(RenameLeftBothNames,
				names[0], "one of the names", strings.Join(names, " and ")).of(string(n.kind)).claiming(j.notAllClaim(n, names)))
		case len(names) < len(t.required):
			findings = append(findings, j.missing(t.required[0]).claiming(j.missingClaim(t.required[0])))
		}
	}
	if len(findings) == 0 {
		return j.judgeNamed(n)
	}
	return findings
}

// requires returns the vow by which a link must be in the tree, if there is one
// that its slot alone does not enforce, because it has moved or its directory is gone.
func (j *judgement) requires(l *link) (vow, bool) {
	if l.died <= j.Started {
		return vow{}, false
	}
	rule, atomic := j.renameRule(l)
	places := l.places.upTo(j.Started)
	born, moved := places[0].since, places[len(places)-1].since
	var best vow
	var ok bool
	consider := func(v vow) {
		if v.made < moved {
			if !atomic {
				return
			}
			v = v.under(rule)
		}
		if !ok || v.Level.Compare(best.Level) > 0 {
			best, ok = v, true
		}
	}
	if v := l.inode.nameVows.latest(j.Done); v.made >= born && v.made > 0 && j.keepsEachLink(l.inode) {
		consider(v)
	}
	// The base image is as durable as a sync.
	if v := j.syncs.latest(j.Done); v.made >= born && v.made < moved {
		consider(vow{v.made, v.floor, cmp.Or(v.Promise, rule)})
	}
	for i, place := range places[:len(places)-1] {
		present := j.seen[place.value.dir] != nil
		left := min(places[i+1].since-1, j.Done)
		for _, v := range []vow{place.value.dir.entryVows.latest(left), place.value.effects.latest(left)} {
			if present && v.made >= place.since && v.made > 0 {
				consider(v)
			}
		}
	}
	return best, ok
}

// renameRule returns the rule, if there is one, by which a link survives the renames that it has been through.
func (j *judgement) renameRule(l *link) (specs.Promise, bool) {
	rule, atomic := j.rules[specs.AtomicRename]
	places := l.places.upTo(j.Started)
	lastTaken := map[*slot]int{}
	for i, place := range places[:len(places)-1] {
		left := places[i+1].since
		taken, known := lastTaken[place.value]
		if !known {
			taken = place.value.values.lastHeld(j.Started, func(other *link) bool { return other != nil && other != l })
			lastTaken[place.value] = taken
		}
		if atomic && taken >= left && left > j.syncs.latest(j.Done).floor {
			rule, atomic = j.rules[specs.RenameOutlastsReuse]
			break
		}
	}
	return rule, atomic
}

func (j *judgement) keepsEachLink(n *life) bool {
	_, ok := j.rules[specs.FsyncKeepsLinks]
	return ok || n.kind == tree.Directory
}

func (j *judgement) missing(r requirement) Finding {
	kind := string(r.inode.kind)
	old, now := j.pathAt(r.places.at(r.made), r.made), j.pathAt(r.places.at(j.Started), j.Started)
	if r.places.at(r.made) != r.places.at(j.Started) {
		return r.finding(RenameLeftNoName, now, fmt.Sprintf("%s or %s", old, now), "neither").of(kind)
	}
	if seen := j.seen[r.inode]; seen != nil {
		return r.finding(FsyncedLinkGone, now, "a "+kind, "it only as "+seen.path)
	}
	return r.finding(FsyncedInodeGone, now, "a "+kind, "no such name").of(kind)
}

// judgeNamed applies FsyncKeepsName. It does not say which name survives,
// so the file may be gone once any that it had has been removed.
func (j *judgement) judgeNamed(n *life) []Finding {
	v := n.nameVows.latest(j.Done)
	if j.seen[n] != nil || v.made == 0 || j.keepsEachLink(n) {
		return nil
	}
	var named *link
	for _, l := range n.links {
		if l.places[0].since > v.made || l.died <= v.made {
			continue
		}
		_, atomic := j.renameRule(l)
		if named = l; l.died <= j.Started || !atomic && l.places.at(v.made) != l.places.at(j.Started) {
			return nil
		}
	}
	if named == nil {
		return nil
	}
	r := requirement{named, v}
	return []Finding{j.missing(r).claiming(j.missingClaim(r))}
}
