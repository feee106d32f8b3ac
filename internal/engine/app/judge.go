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
	lostByRewrite   = "a file is rewritten in place, and is neither its old nor its new version"
	lostByUnlink    = "a file is removed before its new version is there"
	lostByRename    = "a file is replaced by one whose data is not durable"
	lostByMove      = "a file is dropped before what was made of it is durable"
	mayBeLostByMove = "a file is dropped before what may have been made of it is durable"
	lostDurable     = "data that was durable is lost"
	onlyElsewhere   = "the only whole copy of a file is under another name"
	lostAfterLine   = "the program prints a line while its result can still be lost"
	lostAfterExit   = "the program exits with 0 while its result can still be lost"
)

// Judges says whether a title is one of those.
func Judges(title string) bool {
	return slices.Contains([]string{lostByRewrite, lostByUnlink, lostByRename, lostByMove, mayBeLostByMove,
		lostDurable, onlyElsewhere, lostAfterLine, lostAfterExit}, title)
}

// A retention is how well a disk keeps the data of a version. More is better.
type retention uint8

const (
	lost      retention = iota + 1
	maybeLost           // it is lost if the files that its reader wrote were made of it
	elsewhere           // whole, but under a name that the program would not look at
	whole
)

// A judgement is of one disk.
type judgement struct {
	*History
	disk  trace.Disk
	known map[*version]retention
}

func (h *History) newJudgement(disk trace.Disk) *judgement {
	return &judgement{h, disk, map[*version]retention{}}
}

// holds says whether what a name leads to is v, or v with some of what was appended to it.
func (v *version) holds(found trace.Found) bool {
	return found.Content == v.Content || v.next != nil && v.next.grew && found.StartsWith(v.Content)
}

// keeps says whether the disk has the data of v, or what the program meant to take its place.
func (j *judgement) keeps(v *version) retention {
	if j.known[v] == 0 {
		j.known[v] = j.follow(v)
	}
	return j.known[v]
}

func (j *judgement) follow(v *version) retention {
	switch {
	case v.file.unjudged() && j.disk != nil || v.holds(j.disk[v.path]):
		return whole
	case v.next == nil:
		return j.copied(v)
	case v.next.grew && j.holdsRenamed(v):
		return whole
	case v.next.grew:
		return max(j.keeps(v.next), j.copied(v))
	case v.moved != nil:
		// Renames of its folders may have outlasted the crash in any combination, so any name will do.
		moved := max(j.keeps(v.moved), j.copied(v))
		switch {
		case moved < elsewhere:
			return moved
		case !v.replaced:
			return whole
		case j.reaches(v.successor):
			return j.keepsTargets(v)
		case v.archived || j.keeps(v.successor) != lost:
			return elsewhere
		}
		return j.copied(v)
	}
	return max(min(j.keepsSuccessor(v), j.keepsOutputs(v)), j.copied(v))
}

// holdsRenamed says whether the disk has v under a name that its file was given after it had grown.
func (j *judgement) holdsRenamed(v *version) bool {
	for w := v; w.next != nil; w = cmp.Or(w.moved, w.next) {
		switch {
		case w.next.grew:
		case w.moved == nil || w.replaced && !j.reaches(w.successor):
			return false
		case v.holds(j.disk[w.moved.path]):
			return true
		}
	}
	return false
}

// keepsSuccessor judges what the name of v has in its place.
func (j *judgement) keepsSuccessor(v *version) retention {
	if !v.replaced {
		return whole
	}
	return min(j.keeps(v.successor), j.keepsTargets(v))
}

// keepsTargets judges the files behind a symbolic link that replaces v. If one is lost, those behind v may be left.
func (j *judgement) keepsTargets(v *version) retention {
	if len(j.missingTargets(v)) == 0 {
		return whole
	}
	old := j.targets(v, v.next.call-1)
	if len(old) == 0 || slices.ContainsFunc(old, func(t *version) bool { return !t.holds(j.disk[t.path]) }) {
		return j.copied(v)
	}
	return elsewhere
}

// keepsOutputs judges the outputs of v, under whichever names they are.
func (j *judgement) keepsOutputs(v *version) retention {
	missing := j.missing(v.outputs)
	switch {
	case len(missing) == 0 || v.anyOutput && len(missing) < len(v.outputs):
		return whole
	case v.guessed:
		return maybeLost
	}
	return lost
}

func (j *judgement) missing(versions []*version) []*version {
	return slices.DeleteFunc(slices.Clone(versions), func(v *version) bool { return j.keeps(v) != lost })
}

func (j *judgement) copied(v *version) retention {
	if j.copyOf(v) != "" {
		return elsewhere
	}
	return lost
}

// copyOf returns another name under which the disk has v. A file that had the same bytes all along is no copy.
func (j *judgement) copyOf(v *version) (name string) {
	for other, found := range j.disk {
		if other == v.path || !v.holds(found) || name != "" && name < other {
			continue
		}
		if (v.Empty() || v.Type != tree.File) && !v.file.hadName(other) {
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

// A loss is a version that a disk should have, from the return of a call on, and lacks.
type loss struct {
	title string
	from  int
	*version
	// last is the version, of the same name or file, at whose end the data was exposed.
	last *version
}

// losses lists those of versions that were durable, and then those of results that the program had announced.
func (j *judgement) losses() (all []loss) {
	for _, v := range j.versions {
		if v.file == nil || v.Type == tree.Directory || v.synced == never || j.keeps(v) == whole {
			continue
		}
		from := max(v.synced, v.call)
		// Until its name is durable too, the name may be as it was before.
		if found := j.disk[v.path]; found.Type == "" || v.followsOther(found) {
			from = max(from, j.pathDurable(v))
		}
		if from != never {
			title, last := j.cause(v)
			all = append(all, loss{title, from, v, last})
		}
	}
	for _, v := range j.versions {
		if v.acked != 0 && j.isResult(v) && !j.reaches(v) {
			title := lostAfterExit
			if j.calls[v.acked-1].Effect == trace.Prints {
				title = lostAfterLine
			}
			all = append(all, loss{title, v.acked, v, v})
		}
	}
	return all
}

// followsOther says whether the name of v had led to another file before, which had the found content at some time.
func (v *version) followsOther(found trace.Found) bool {
	holds := func(other *version) bool { return other.holds(found) }
	for before := v.prev; before != nil; before = before.prev {
		if before.file != nil && before.file != v.file && slices.ContainsFunc(before.file.versions, holds) {
			return true
		}
	}
	return false
}

// cause says how the program put the data of v at risk.
func (j *judgement) cause(v *version) (title string, last *version) {
	last = v
	lostLater := func(moved *version) bool {
		return moved != nil && j.keeps(v) != elsewhere && j.keeps(moved) < elsewhere
	}
	for last.next != nil && (last.next.grew || lostLater(last.moved)) {
		last = cmp.Or(last.moved, last.next)
	}
	switch {
	case j.keeps(v) == elsewhere:
		return onlyElsewhere, last
	case last.next == nil:
		return lostDurable, last
	case last.moved != nil:
		return lostByRename, last
	case j.keepsSuccessor(last) == maybeLost:
		return j.cause(last.successor)
	case j.keepsSuccessor(last) != lost && last.guessed:
		return mayBeLostByMove, last
	case j.keepsSuccessor(last) != lost:
		return lostByMove, last
	case last.next.file == last.file:
		return lostByRewrite, last
	case last.next.file == nil:
		return lostByUnlink, last
	case last.successor.synced < last.next.call && last.successor.next != nil && j.keeps(last.successor) == lost:
		return j.cause(last.successor) // this replacement was safe, so it is a later one
	}
	return lostByRename, last
}

// isResult says whether a version is part of what the program is there to do: no scratch file, and no database.
func (j *judgement) isResult(v *version) bool {
	if v.file == nil {
		return j.at(v.path, 0) != nil && v.next == nil
	}
	return !v.file.unjudged() && (v.intended || !v.Empty())
}

// reaches says whether the name of v has got as far as v.
func (j *judgement) reaches(v *version) bool {
	for later := v; later != nil; later = later.next {
		if later != v && !later.intended {
			continue
		}
		if later.holds(j.disk[v.path]) || later != v && later.Empty() {
			return true
		}
	}
	return false
}

// Judge returns what is wrong with a disk, for a power failure at any time. A finding holds once the call with
// the number PromisedAt has returned. Of each title there are those with the most bytes missing so far.
func (h *History) Judge(disk trace.Disk) (findings []verifier.Finding) {
	j := h.newJudgement(disk)
	all := j.losses()
	slices.SortStableFunc(all, func(a, b loss) int {
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(b.Size, a.Size))
	})
	most := map[string]int64{}
	for _, d := range all {
		if size, seen := most[d.title]; !seen || d.Size > size {
			most[d.title], findings = d.Size, append(findings, j.finding(d))
		}
	}
	return findings
}

func (j *judgement) finding(d loss) verifier.Finding {
	symptom := verifier.Symptom{Level: specs.Bug, Code: verifier.ProgramLosesData, Detail: d.title}
	f := verifier.Finding{Symptom: symptom, Path: d.path, PromisedAt: d.from,
		Missing: d.Size, Expected: d.describe(), Found: j.describeFound(d.version)}
	switch d.title {
	case lostAfterExit, lostAfterLine:
		f.Level, f.Missing = specs.Advisory, 0
		return f
	case mayBeLostByMove:
		f.Level, f.Missing = specs.Advisory, 0
	case onlyElsewhere:
		f.Level, f.Code, f.Missing = specs.Convention, verifier.ProgramLosesName, 0
		f.Found += j.describeCopy(d)
	}
	if outputs := j.missing(d.last.outputs); d.title == lostByMove || d.title == mayBeLostByMove {
		f.Expected += fmt.Sprintf(", or %q whole", outputs[0].path)
	} else if targets := j.missingTargets(d.last); len(targets) > 0 {
		f.Expected += fmt.Sprintf(", or %q whole", targets[0].path)
	} else if d.last.replaced {
		f.Expected += ", or " + d.last.successor.describe()
	}
	return f
}

// missingTargets returns the lost files behind a symbolic link that replaces v.
func (j *judgement) missingTargets(v *version) []*version {
	if !v.replaced {
		return nil
	}
	return j.missing(j.targets(v.successor, v.successor.call))
}

func (j *judgement) describeCopy(d loss) string {
	if d.target != "" && len(j.missingTargets(d.last)) > 0 {
		return fmt.Sprintf("; the old version is %q", d.target)
	}
	for v := d.version; v != nil; v = v.next {
		if v.file != nil && v.intended && j.copyOf(v) != "" {
			return fmt.Sprintf("; a whole copy is %q", j.copyOf(v))
		}
	}
	return ""
}

func (v *version) describe() string {
	if v.call == 0 {
		return fmt.Sprintf("%s, as before the program", v.Content)
	}
	return fmt.Sprintf("%s, as after call %d", v.Content, v.call)
}

// describeFound says what the disk has in place of want, as another version of that name if it is one.
func (j *judgement) describeFound(want *version) string {
	found := j.disk[want.path].Content
	for v := j.latest[want.path]; v != nil && !found.Empty(); v = v.prev {
		if v.Content == found {
			return v.describe()
		}
	}
	if found.Type == tree.File && found.Size == want.Size && want.Type == tree.File {
		return fmt.Sprint(found.Size, " other bytes")
	}
	return found.String()
}
