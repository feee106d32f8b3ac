package verifier

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// judgeEntries judges each name that a directory has, or ever had, on its own.
func (j *judgement) judgeEntries(dir *inodeHistory, got *tree.Inode, dirPath string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(got.Entries)), maps.Keys(dir.entries))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d := cmp.Or(dir.entries[name], &dirent{dir: dir, name: name})
		id, full := got.Entries[name], path.Join(dirPath, name)
		if id == "" {
			j.foundNames[d] = foundName{path: full, held: j.lastAbsent(d)}
			j.judgeAbsent(d, full)
		} else {
			j.judgeAs(j.identify(d, id, full), d, id, full)
		}
	}
}

// brokenFor returns the gravest promise that a dirent breaks with a value that was last held at some time.
func (j *judgement) brokenFor(d *dirent, held int) (promise, bool) {
	return broken(held, j.Done, j.syncs, d.dir.entryPromises, d.promises, d.effects)
}

// lastAbsent returns the last time at which a name did not exist.
func (j *judgement) lastAbsent(d *dirent) int {
	return d.values.lastHeld(j.Started, func(l *link) bool { return l == nil })
}

func (j *judgement) judgeAbsent(d *dirent, full string) {
	p, wrong := j.brokenFor(d, j.lastAbsent(d))
	if !wrong {
		return
	}
	promised := d.values.at(p.floor)
	f := p.finding(DurableNameGone, full, "a "+string(promised.inode.kind), "no such name")
	if d.values.at(j.Started) != promised {
		// The name has existed all along with different files, so a rename has replaced one by the other.
		// Only an atomic rename rules out a moment with neither.
		rule, atomic := j.rules[specs.AtomicRename]
		if !atomic {
			return
		}
		f = p.under(rule).finding(ReplacedNameGone, full, "the old file or the new one", "no such name")
	}
	j.reported[promised.inode] = true
	j.report(f, j.direntClaim(d, full))
}

// judgeAs judges a name that leads to the recovered inode id, on the assumption that this is n.
// n is nil if it is no inode of the history.
func (j *judgement) judgeAs(n *inodeHistory, d *dirent, id tree.ID, full string) {
	kind := string(j.tree.Inodes[id].Type)
	held := d.values.lastHeld(j.Started, func(l *link) bool { return l != nil && l.inode == n })
	if held == never {
		j.judgeForeign(d, full, kind)
		return
	}
	set := d.linkSets[n]
	j.foundPaths[set] = append(j.foundPaths[set], full)
	j.foundNames[d] = foundName{full, n, held}
	j.noteLink(n, d, id, full)
	p, wrong := broken(held, j.Done, j.syncs, d.dir.entryPromises, d.promises, d.effects, d.left[n])
	if wrong {
		j.reported[n] = true
		f := p.finding(RemovedNameBack, full, "no such name", "the old "+kind)
		if want := d.values.at(p.floor); want != nil {
			j.reported[want.inode] = true
			f.Code, f.Expected = NameHasOldFile, "the new "+string(want.inode.kind)
		}
		j.report(f, j.direntClaim(d, full))
	}
	j.visit(n, id, full, d.values.at(held).places[0].since)
}

// judgeForeign judges a name that leads to an inode which it has never named.
func (j *judgement) judgeForeign(d *dirent, full, kind string) {
	rule, ok := j.rules[specs.NoForeignNames]
	if !ok || j.exemption(d.dir) == exemptsAll {
		j.judgeAbsent(d, full) // whatever this is, it is not what was promised
		return
	}
	expected := "no such name"
	if l := d.values.at(j.Done); l != nil {
		expected = "the workload's " + string(l.inode.kind)
	}
	f := promise{Promise: rule}.finding(NameHasForeignFile, full, expected, "another "+kind)
	j.report(f, j.direntClaim(d, full))
}
