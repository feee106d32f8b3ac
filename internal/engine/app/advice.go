package app

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// Fix is an fsync that a program lacks.
type Fix struct {
	File trace.FileID
	// After is how many of the program's own calls come before it. Injected ones do not count, so it holds for another run.
	After int
}

// MergeFixes returns those of both lists, each once, in the order of the calls.
func MergeFixes(a, b []Fix) []Fix {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y Fix) int { return cmp.Or(cmp.Compare(x.After, y.After), cmp.Compare(x.File, y.File)) })
	return slices.Compact(all)
}

// Describe words a fix by the names and the call numbers of this run.
func (h *History) Describe(fix Fix) string {
	var own []int
	for i, c := range h.calls {
		if !c.Injected {
			own = append(own, i+1)
		}
	}
	f := h.files[fix.File]
	if f == nil || fix.After < 1 || fix.After > len(own) {
		return "fsync a file that only another run of the program had"
	}
	after, name := own[fix.After-1], f.versions[0]
	for _, v := range f.versions {
		if v.call <= after && (v.next == nil || v.next.call > after) {
			name = v
		}
	}
	switch {
	case name.Type == tree.Directory:
		return fmt.Sprintf("fsync the folder %q after call %d", name.path, after)
	case fix.After == len(own):
		return fmt.Sprintf("fsync %q before the program ends", name.path)
	}
	return fmt.Sprintf("fsync %q before call %d", name.path, own[fix.After])
}

// Diagnosis explains a finding by the calls of one run.
type Diagnosis struct {
	// Files says how each name differs from what the program had at the cut.
	Files []string
	// Calls has the numbers of those that concern these files, ascending.
	Calls []int
	Fixes []Fix
	// Changes is advice that no injected call can follow.
	Changes []string
}

// Diagnose explains a disk that was recovered after a number of calls. title is that of a finding
// of Judge. With any other, such as that of a failed check, each name that differs may be the cause.
func (h *History) Diagnose(disk trace.Disk, done int, title string) Diagnosis {
	d := &diagnoser{judgement: h.newJudgement(disk), involved: map[string]bool{}}
	damages := slices.DeleteFunc(d.damages(), func(x damage) bool { return x.title != title || x.from > done })
	for _, x := range damages {
		d.explain(x)
	}
	for _, name := range slices.Sorted(maps.Keys(h.latest)) {
		v := cmp.Or(h.at(name, done), &version{})
		if found := disk[name]; found.Content != v.Content {
			d.Files = append(d.Files, fmt.Sprintf("%q: %s; the program had %s", name, compared(found.Content, v.Content), v.Content))
			if len(damages) == 0 && v.call > 0 {
				d.explainUnsynced(v)
			}
		}
	}
	for i, c := range h.calls {
		if !c.Injected && c.Effect != trace.Opens && c.Effect != trace.NoEffect && slices.ContainsFunc(c.Paths, func(name string) bool { return d.involved[name] }) {
			d.Calls = append(d.Calls, i+1)
		}
	}
	slices.Sort(d.Calls)
	d.Calls = slices.Compact(d.Calls)
	return d.Diagnosis
}

type diagnoser struct {
	*judgement
	Diagnosis
	involved map[string]bool
}

func (d *diagnoser) explain(x damage) {
	last := x.last
	d.involve(x.version)
	d.involve(last)
	if x.from > 0 {
		d.Calls = append(d.Calls, x.from)
	}
	switch {
	case x.title == lostAfterExit || x.title == lostAfterLine:
		d.syncContent(last, last.acked)
		d.syncName(last, last.acked)
	case last.next == nil: // the program did all that it could
	case x.title == lostByMove:
		for _, heir := range d.missingHeirs(last) {
			d.syncHeir(heir, last)
		}
	case last.next.file != nil && last.next.file != last.file && last.successor == last.next:
		d.involve(last.next)
		d.syncContent(last.next, last.next.call)
	default:
		d.involve(last.successor)
		d.change(fmt.Sprintf("no fsync helps: in place of call %d, leave %q as it is until its new version is written "+
			"under another name and fsynced, and then rename that over it", last.next.call, last.path))
	}
}

// syncHeir advises to make an heir durable before the version that it was made of ends.
func (d *diagnoser) syncHeir(heir, source *version) {
	d.involve(heir)
	if heir.call >= source.next.call {
		d.change(fmt.Sprintf("move call %d to where %q is written, and it and its folder are fsynced", source.next.call, heir.path))
		return
	}
	d.syncContent(heir, source.next.call)
	d.syncName(heir, source.next.call)
}

// explainUnsynced advises to make a version durable before the program goes on: its content before it gets its name, if it can.
func (d *diagnoser) explainUnsynced(v *version) {
	d.involve(v)
	written := v
	for written.next != nil && written.next.grew && !written.meant {
		written = written.next
	}
	before := written.call + 1
	if v.file != nil && (v.prev == nil || v.prev.file != v.file) && v.file.born != v.step {
		before = v.call
	}
	d.syncContent(written, before)
	d.syncName(v, v.call+1)
	if v.acked != 0 {
		d.Calls = append(d.Calls, v.acked)
	}
}

// involve takes in each name that the file of v has had, and the folder of v.
func (d *diagnoser) involve(v *version) {
	d.involved[v.path], d.involved[path.Dir(v.path)] = true, true
	if v.file != nil {
		for _, other := range v.file.versions {
			d.involved[other.path] = true
		}
	}
}

// syncContent advises an fsync of the file of v, unless it has one before that call.
func (d *diagnoser) syncContent(v *version, before int) {
	if v.Type == tree.File && v.synced >= before {
		d.fix(v.file, before-1)
	}
}

// syncName advises an fsync of each folder on the path of v whose entry is not durable before that call.
func (d *diagnoser) syncName(v *version, before int) {
	for entry := v; entry != nil && entry.path != "."; {
		folder := d.at(path.Dir(entry.path), v.call)
		for entry.prev != nil && entry.prev.file == entry.file {
			entry = entry.prev
		}
		if folder != nil && folder.file != nil && entry.named >= before {
			d.fix(folder.file, entry.call)
		}
		entry = folder
	}
}

func (d *diagnoser) fix(f *file, after int) {
	own := 0
	for _, c := range d.calls[:min(after, len(d.calls))] {
		if !c.Injected {
			own++
		}
	}
	d.Fixes = MergeFixes(d.Fixes, []Fix{{f.id, own}})
}

func (d *diagnoser) change(text string) {
	if !slices.Contains(d.Changes, text) {
		d.Changes = append(d.Changes, text)
	}
}
