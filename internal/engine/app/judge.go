package app

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// The titles of the findings of a History, each for one way to lose data.
const (
	lostByRewrite = "a file is rewritten in place, and is neither its old nor its new version"
	lostByUnlink  = "a file is removed before its new version is there"
	lostByRename  = "a file is replaced by one whose data is not durable"
	lostByMove    = "a file is dropped before what was made of it is durable"
	lostDurable   = "data that was durable is lost"
	onlyElsewhere = "the only whole copy of a file is under another name"
	lostAfterLine = "the program prints a line while its result can still be lost"
	lostAfterExit = "the program exits with 0 while its result can still be lost"
)

// Judges says whether a title is one of those.
func Judges(title string) bool {
	return slices.Contains([]string{lostByRewrite, lostByUnlink, lostByRename, lostByMove, lostDurable, onlyElsewhere,
		lostAfterLine, lostAfterExit}, title)
}

// A survival is how well a disk keeps the data of a version. More is better.
type survival uint8

const (
	lost      survival = iota + 1
	elsewhere          // whole, but under a name that the program would not look at
	whole
)

// A judgement is of one disk.
type judgement struct {
	*History
	disk  trace.Disk
	known map[*version]survival
}

func (h *History) newJudgement(disk trace.Disk) *judgement {
	return &judgement{h, disk, map[*version]survival{}}
}

// holds says whether what a name leads to is v, or v with some of what was appended to it.
func (v *version) holds(found trace.Found) bool {
	return found.Content == v.Content || v.next != nil && v.next.grew && found.StartsWith(v.Content)
}

// keeps says whether the disk has the data of v, or what the program meant to take its place.
func (j *judgement) keeps(v *version) survival {
	if j.known[v] == 0 {
		j.known[v] = j.follow(v)
	}
	return j.known[v]
}

func (j *judgement) follow(v *version) survival {
	switch {
	case v.file.unjudged && j.disk != nil || v.holds(j.disk[v.path]):
		return whole
	case v.next == nil:
		return j.copied(v)
	case v.next.grew:
		return max(j.keeps(v.next), j.copied(v))
	case v.moved != nil:
		// Renames of its folders may have outlasted the crash in any combination, so any name will do.
		if j.keeps(v.moved) == lost && j.copied(v) == lost {
			return lost
		}
		if v.successor.Empty() || j.reaches(v.successor) {
			return whole
		}
		return elsewhere
	}
	return max(min(j.replaced(v), j.inherited(v)), j.copied(v))
}

// replaced judges what the name of v has in its place.
func (j *judgement) replaced(v *version) survival {
	if v.successor.Empty() {
		return whole
	}
	return j.keeps(v.successor)
}

// inherited judges the heirs of v, under whichever names they are.
func (j *judgement) inherited(v *version) survival {
	missing := j.missingHeirs(v)
	if len(missing) == 0 || v.anyHeir && len(missing) < len(v.heirs) {
		return whole
	}
	return lost
}

func (j *judgement) missingHeirs(v *version) []*version {
	return slices.DeleteFunc(slices.Clone(v.heirs), func(heir *version) bool { return j.keeps(heir) != lost })
}

func (j *judgement) copied(v *version) survival {
	if j.copyOf(v) != "" {
		return elsewhere
	}
	return lost
}

// copyOf returns another name under which the disk has v. A file that had the same bytes all along is no copy.
func (j *judgement) copyOf(v *version) (name string) {
	for other, found := range j.disk {
		if other == v.path || !v.holds(found) || v.Empty() && !v.file.hadName(other) || name != "" && name < other {
			continue
		}
		if first := j.at(other, 0); first == nil || first.Content != found.Content || first.file == v.file {
			name = other
		}
	}
	return name
}

func (f *file) hadName(name string) bool {
	return slices.ContainsFunc(f.versions, func(v *version) bool { return v.path == name })
}

// A damage is a version that a disk should have, from the return of a call on, and lacks.
type damage struct {
	title string
	from  int
	*version
	// last is the version, of the same name or file, at whose end the data was exposed.
	last *version
}

// damages lists those of versions that were durable, and then those of results that the program had announced.
func (j *judgement) damages() (all []damage) {
	for _, v := range j.versions {
		if v.file == nil || v.Type == tree.Directory || v.synced == never || j.keeps(v) == whole {
			continue
		}
		from := v.synced
		// Until its name is durable too, the name may be as it was before.
		if found := j.disk[v.path]; found.Type == "" || v.followsOther(found) {
			from = max(from, j.pathDurable(v))
		}
		if from != never {
			title, last := j.cause(v)
			all = append(all, damage{title, from, v, last})
		}
	}
	for _, v := range j.versions {
		if v.acked != 0 && j.isResult(v) && !j.reaches(v) {
			title := lostAfterExit
			if j.calls[v.acked-1].Effect == trace.Prints {
				title = lostAfterLine
			}
			all = append(all, damage{title, v.acked, v, v})
		}
	}
	return all
}

// followsOther says whether the name of v had led to found before it led to the file of v.
func (v *version) followsOther(found trace.Found) bool {
	for before := v.prev; before != nil; before = before.prev {
		if before.file != v.file && before.holds(found) {
			return true
		}
	}
	return false
}

// cause says how the program put the data of v at risk.
func (j *judgement) cause(v *version) (title string, last *version) {
	if last = v; j.keeps(v) == elsewhere {
		title = onlyElsewhere
	}
	for last.next != nil && (last.next.grew || last.moved != nil && title == "") {
		last = cmp.Or(last.moved, last.next)
	}
	switch {
	case title != "":
		return title, last
	case last.next == nil:
		return lostDurable, last
	case j.replaced(last) != lost:
		return lostByMove, last
	case last.next.file == last.file:
		return lostByRewrite, last
	case last.next.file == nil:
		return lostByUnlink, last
	case last.successor.synced < last.next.call && last.successor.next != nil:
		return j.cause(last.successor) // this replacement was safe, so it is a later one
	}
	return lostByRename, last
}

// isResult says whether a version is part of what the program is there to do: no scratch file, and no database.
func (j *judgement) isResult(v *version) bool {
	if v.file == nil {
		return j.at(v.path, 0) != nil && v.next == nil
	}
	return !v.file.unjudged && (v.meant || !v.Empty())
}

// reaches says whether the name of v has got as far as v.
func (j *judgement) reaches(v *version) bool {
	for later := v; later != nil; later = later.next {
		if later.holds(j.disk[v.path]) && (later == v || later.meant) || later != v && later.meant && later.Empty() {
			return true
		}
	}
	return false
}

// Judge returns what is wrong with a disk, for a power failure at any time. A finding holds once the call with
// the number PromisedAt has returned. Of each title there are those with the most bytes missing so far.
func (h *History) Judge(disk trace.Disk) (findings []verifier.Finding) {
	j := h.newJudgement(disk)
	all := j.damages()
	slices.SortStableFunc(all, func(a, b damage) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.Size, a.Size)) })
	most := map[string]int64{}
	for _, d := range all {
		if size, seen := most[d.title]; !seen || d.Size > size {
			most[d.title], findings = d.Size, append(findings, j.finding(d))
		}
	}
	return findings
}

func (j *judgement) finding(d damage) verifier.Finding {
	symptom := verifier.Symptom{Level: specs.Bug, Code: verifier.ProgramLosesData, Detail: d.title}
	f := verifier.Finding{Symptom: symptom, Path: d.path, PromisedAt: d.from,
		Missing: d.Size, Expected: d.describe(), Found: compared(j.disk[d.path].Content, d.Content)}
	switch d.title {
	case lostAfterExit, lostAfterLine:
		f.Level, f.Missing = specs.Advisory, 0
		return f
	case onlyElsewhere:
		f.Level, f.Code, f.Missing = specs.Convention, verifier.ProgramLosesName, 0
		for v := d.version; v != nil; v = v.next {
			if v.file != nil && v.meant && j.copyOf(v) != "" {
				f.Found += fmt.Sprintf("; a whole copy is %q", j.copyOf(v))
				break
			}
		}
	}
	if next := d.last.successor; d.title == lostByMove {
		f.Expected += fmt.Sprintf(", or %q whole", j.missingHeirs(d.last)[0].path)
	} else if next != nil && !next.Empty() {
		f.Expected += ", or " + next.describe()
	}
	return f
}

func (v *version) describe() string {
	if v.call == 0 {
		return v.Content.String() + ", as before the program"
	}
	return fmt.Sprintf("%s, as after call %d", v.Content, v.call)
}

// compared describes c where want was expected.
func compared(c, want trace.Content) string {
	if c.Type == tree.File && c.String() == want.String() && c != want {
		return fmt.Sprint(c.Size, " other bytes")
	}
	return c.String()
}
