package validfinder

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// An entry is a name in a directory, whether or not it exists.
type entry struct {
	dir  tree.ID
	name string
}

func (e entry) compare(other entry) int {
	return cmp.Or(cmp.Compare(e.dir, other.dir), cmp.Compare(e.name, other.name))
}

// anyNew stands for an inode that had no name before.
const anyNew tree.ID = "\x00new"

// makes returns the type of the inode that the operation may create, if any.
func (s *transition) makes() tree.Type {
	switch s.effect.Makes {
	case 0:
		return ""
	case workload.RegularFile:
		return tree.File
	case workload.Directory:
		return tree.Directory
	case workload.SymbolicLink:
		return tree.Symlink
	}
	return tree.Special
}

// creates says whether the operation has created an inode.
func (s *transition) creates(id tree.ID) bool {
	if s.makes() == "" || s.links[id] > 0 || !slices.Contains(s.Touched, id) {
		return false
	}
	if s.effect.MakesUnnamed() {
		return id == s.subject()
	}
	return slices.ContainsFunc(s.Names, func(name Name) bool { return name.Inode == id })
}

// path returns the entry of the operation's Path, for 0, or of its Dest, for 1.
func (s *transition) path(i int) entry {
	if i >= len(s.Paths) {
		return entry{}
	}
	return entry{s.Paths[i].Dir, s.Paths[i].Name}
}

func (s *transition) before(e entry) tree.ID {
	if dir := s.inodes[e.dir]; dir != nil {
		return dir.entries[e.name]
	}
	return ""
}

func (s *transition) after(e entry) tree.ID {
	if id, changed := s.entries[e]; changed {
		return id
	}
	return s.before(e)
}

func (s *transition) checkNames() *Departure {
	if s.mayChange(workload.ChangesNames) {
		return nil
	}
	want := s.wantedEntries()
	for e := range s.entries {
		if _, named := want[e]; !named {
			want[e] = s.before(e)
		}
	}
	for _, e := range slices.SortedFunc(maps.Keys(want), entry.compare) {
		if s.inodes[e.dir] == nil || s.satisfies(s.after(e), want[e]) {
			continue
		}
		if s.mayBeRespelled() && s.fitsSomeSpelling() {
			return nil
		}
		return s.wrongEntry(e, want[e])
	}
	return nil
}

func (s *transition) satisfies(got, want tree.ID) bool {
	if want == anyNew {
		return got != "" && s.links[got] == 0
	}
	return got == want || s.placeholders[want] && s.typeOf(got) == tree.Directory
}

func (s *transition) typeOf(id tree.ID) tree.Type {
	if change := s.changes[id]; change != nil {
		return change.Type
	}
	if n := s.inodes[id]; n != nil {
		return n.Type
	}
	return ""
}

// wantedEntries returns what the operation is to make of the entries that it names.
func (s *transition) wantedEntries() map[entry]tree.ID {
	want := map[entry]tree.ID{}
	first, second := s.path(0), s.path(1)
	switch {
	case s.effect.Dest == workload.OpenedOrCreated:
		s.wantOpened(want, second)
	case s.effect.Path == workload.OpenedOrCreated:
		s.wantOpened(want, first)
	case s.failed():
	case s.effect.Moves() && s.before(first) == s.before(second): // two links to one inode both stay
	default:
		s.wantChanged(want, first, s.effect.Path)
		s.wantChanged(want, second, s.effect.Dest)
	}
	return want
}

// wantChanged adds what an operation that has succeeded makes of one of its entries.
func (s *transition) wantChanged(want map[entry]tree.ID, e entry, change workload.NameChange) {
	switch {
	case change == workload.Created:
		want[e] = anyNew
	case change == workload.Removed:
		want[e] = ""
	case change == workload.GetsSource && s.op.Path == "":
		want[e] = s.subject()
	case change == workload.GetsSource:
		want[e] = s.before(s.path(0))
	case change == workload.GetsDest:
		want[e] = s.before(s.path(1))
	}
}

// wantOpened adds the file that an open with O_CREAT makes. That may be there even if the operation has failed.
func (s *transition) wantOpened(want map[entry]tree.ID, e entry) {
	switch old := s.before(e); {
	case old == "" && (!s.failed() || s.after(e) != ""):
		want[e] = anyNew
	case s.typeOf(old) == tree.Symlink:
		// If the link dangles, the new name is wherever it points.
		for _, name := range s.Names {
			if target := (entry{name.Dir, name.Name}); s.before(target) == "" {
				want[target] = anyNew
				return
			}
		}
	}
}

// mayBeRespelled says whether a directory may hold one of the operation's names under another spelling.
// A file system can ignore case in some directories only, which its spec does not tell.
func (s *transition) mayBeRespelled() bool {
	for _, p := range s.Paths {
		if dir := s.inodes[p.Dir]; dir != nil {
			for name := range dir.entries {
				if name != p.Name && strings.EqualFold(name, p.Name) {
					return true
				}
			}
		}
	}
	return s.Caseless
}

// fitsSomeSpelling is the check that is left where names cannot be compared. Only the operation's
// directories change, only its inodes gain a name, and only a removal or a rename takes one away.
func (s *transition) fitsSomeSpelling() bool {
	lost := map[tree.ID]bool{}
	for e, id := range s.entries {
		inNamedDir := slices.ContainsFunc(s.Paths, func(p Name) bool { return p.Dir == e.dir })
		if !inNamedDir || id != "" && !slices.Contains(s.Touched, id) {
			return false
		}
		lost[s.before(e)] = true
	}
	delete(lost, "")
	for _, id := range s.entries {
		delete(lost, id)
	}
	return len(lost) == 0 || len(lost) == 1 && s.effect.Unlinks() && !s.failed()
}

func (s *transition) wrongEntry(e entry, want tree.ID) *Departure {
	wanted, got := "a "+string(s.typeOf(want)), cmp.Or(s.typeOf(s.after(e)), "name")
	if want == anyNew {
		wanted = "a new " + string(s.makes())
	}
	d := &Departure{inode: e.dir, entry: e.name}
	switch {
	case s.after(e) == "":
		d.Difference = tree.Difference{Aspect: tree.Missing, Want: wanted, Got: "no such name"}
	case want == "":
		d.Difference = tree.Difference{Aspect: tree.Extra, Want: "no such name", Got: "a " + string(got)}
	default:
		d.Difference = tree.Difference{Aspect: OtherInode, Want: wanted, Got: "another " + string(got)}
	}
	return d
}
