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
	// After is how many of the program's own calls come before it.
	// Injected ones do not count, so it holds for another run.
	After int
}

// MergeFixes returns those of both lists, each once, in the order of the calls.
func MergeFixes(a, b []Fix) []Fix {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y Fix) int {
		return cmp.Or(cmp.Compare(x.After, y.After), cmp.Compare(x.File, y.File))
	})
	return slices.Compact(all)
}

// Describe words a fix by the names and the call numbers of this run. It also returns the call that it names, or 0.
func (h *History) Describe(fix Fix) (text string, call int) {
	var own []int
	for i, c := range h.calls {
		if !c.Injected {
			own = append(own, i+1)
		}
	}
	f := h.files[fix.File]
	if f == nil || fix.After < 1 || fix.After > len(own) {
		return "fsync a file that only another run of the program had", 0
	}
	after, name := own[fix.After-1], f.versions[0]
	for _, v := range f.versions {
		if v.call <= after && (v.next == nil || v.next.call > after) {
			name = v
		}
	}
	switch {
	case name.Type == tree.Directory:
		return fmt.Sprintf("fsync the folder %q after call %d", name.path, after), after
	case fix.After == len(own) || h.calls[own[fix.After]-1].Effect == trace.Exits:
		return fmt.Sprintf("fsync %q before the program ends", name.path), 0
	}
	return fmt.Sprintf("fsync %q before call %d", name.path, own[fix.After]), own[fix.After]
}

// Diagnosis explains a finding by the calls of one run.
type Diagnosis struct {
	// Files says how each name that matters differs from what the program had at the cut.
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
	d := &diagnoser{judgement: h.newJudgement(disk), involved: map[string]bool{}, fsyncs: map[need]int{}}
	losses := slices.DeleteFunc(d.losses(), func(x loss) bool { return x.title != title || x.from > done })
	for _, x := range losses {
		d.explain(x)
	}
	for _, name := range slices.Sorted(maps.Keys(h.latest)) {
		v := cmp.Or(h.at(name, done), &version{path: name})
		if disk[name].Content == v.Content || len(losses) > 0 && !d.involved[name] {
			continue
		}
		d.Files = append(d.Files, fmt.Sprintf("%q: %s; the program had %s", name, d.describeFound(v), v.Content))
		if len(losses) == 0 && v.call > 0 {
			d.explainUnsynced(v)
		}
	}
	for needed, after := range d.fsyncs {
		d.Fixes = append(d.Fixes, Fix{needed.file.id, h.ownCalls(after)})
	}
	d.Fixes = MergeFixes(d.Fixes, nil)
	for i, c := range h.calls {
		if c.Effect > trace.Appends && slices.ContainsFunc(c.Paths, d.concerns) {
			d.Calls = append(d.Calls, i+1)
		}
	}
	slices.Sort(d.Calls)
	d.Calls = slices.Compact(d.Calls)
	return d.Diagnosis
}

// ownCalls returns how many of the first n calls are not injected.
func (h *History) ownCalls(n int) (own int) {
	for _, c := range h.calls[:min(n, len(h.calls))] {
		if !c.Injected {
			own++
		}
	}
	return own
}

type diagnoser struct {
	*judgement
	Diagnosis
	involved map[string]bool
	unnamed  bool         // an involved file was written before it had a name, as with O_TMPFILE
	fsyncs   map[need]int // the call after which each is to be made
}

// A need is what one fsync serves: a file as it is after a call, or all changes of a folder before a call.
type need struct {
	file *file
	call int
}

func (d *diagnoser) concerns(name string) bool {
	return d.involved[name] || d.unnamed && d.latest[name] == nil
}

func (d *diagnoser) explain(x loss) {
	last := x.last
	d.involve(x.version)
	d.involve(last)
	if x.from > 0 {
		d.Calls = append(d.Calls, x.from)
	}
	switch {
	case x.title == lostAfterExit || x.title == lostAfterLine:
		d.syncBefore(last, last.acked)
	case last.next == nil: // the program did all that it could
	case x.title == lostByMove || x.title == mayBeLostByMove || !last.replaced:
		d.syncAllBefore(d.missing(last.outputs), last.next.call)
	case len(d.missingTargets(last)) > 0:
		d.syncAllBefore(d.missingTargets(last), last.successor.call)
	case last.successor == last.next && last.next.file != last.file:
		d.involve(last.next)
		d.syncContent(last.next, last.next.call)
	case x.title == lostByRename && last.moved != nil && last.removal() > last.successor.call:
		d.syncAllBefore([]*version{last.successor}, last.removal())
	default:
		d.involve(last.successor)
		d.adviseRename(last)
	}
}

// removal returns the call at which the file of v, which was moved, loses its data or its last name; or 0.
func (v *version) removal() int {
	for v.next != nil && (v.moved != nil || v.next.grew) {
		v = cmp.Or(v.moved, v.next)
	}
	if v.next == nil {
		return 0
	}
	return v.next.call
}

// adviseRename is for a version that leaves its name before its successor is there.
func (d *diagnoser) adviseRename(v *version) {
	call := v.next.call
	for v.next.file == v.file && call > v.call+1 && !d.opensToChange(call, v.path) {
		call-- // writes in place are seen only later
	}
	if folder := d.at(path.Dir(v.path), call); folder.file == nil {
		d.change("no fsync helps: in place of call %d, fsync the new folder and its files, and swap it in "+
			"with renameat2(RENAME_EXCHANGE), or by renaming a symbolic link to it", call)
		return
	}
	d.change("no fsync helps: in place of call %d, leave %q as it is until its new version is written "+
		"under another name and fsynced, and then rename that over it", call, v.path)
}

func (h *History) opensToChange(call int, name string) bool {
	c := h.calls[call-1]
	return (c.Effect == trace.Updates || c.Effect == trace.Truncates) && slices.Contains(c.Paths, name)
}

// syncAllBefore advises to make versions durable before a call that relies on them.
func (d *diagnoser) syncAllBefore(versions []*version, call int) {
	for _, v := range versions {
		d.involve(v)
		if v.call > call {
			d.change("make call %d only after %q is written, and it and its folder are fsynced", call, v.path)
			continue
		}
		d.syncBefore(v, call)
	}
}

// explainUnsynced advises to make a version durable before the program goes on.
func (d *diagnoser) explainUnsynced(v *version) {
	d.involve(v)
	for written := v; ; written = written.next {
		complete := written.intended || written.next == nil || !written.next.grew
		if complete || written.acked != 0 {
			d.syncContent(written, min(written.call+1, cmp.Or(written.acked, never)))
		}
		if complete {
			break
		}
	}
	d.syncName(v, v.call+1)
	if v.acked != 0 {
		d.Calls = append(d.Calls, v.acked)
	}
}

// involve takes in each name that the file of v has had, and the folder of v.
func (d *diagnoser) involve(v *version) {
	d.involved[v.path], d.involved[path.Dir(v.path)] = true, true
	if v.file == nil {
		return
	}
	for _, other := range v.file.versions {
		d.involved[other.path] = true
	}
	first := v.file.versions[0]
	d.unnamed = d.unnamed || first.call > 0 && first.Type == tree.File && !first.Empty()
}

func (d *diagnoser) syncBefore(v *version, call int) {
	d.syncContent(v, call)
	d.syncName(v, call)
}

// syncContent advises an fsync of the file of v, unless it has one before that call. A file that was written under
// another name gets it before the rename, or else an fsync of the folder could make the name durable without the data.
func (d *diagnoser) syncContent(v *version, before int) {
	if v.Type != tree.File || v.synced < before {
		return
	}
	if entry := v.entry(); entry.Content == v.Content && entry.step != v.file.born {
		before = min(before, entry.call)
	}
	needed := need{v.file, v.call}
	d.fsyncs[needed] = min(cmp.Or(d.fsyncs[needed], never), before-1)
}

// syncName advises an fsync of each folder on the path of v whose entry is not durable before that call.
func (d *diagnoser) syncName(v *version, before int) {
	for entry := v; entry != nil && entry.path != "."; {
		folder := d.at(path.Dir(entry.path), v.call)
		if folder != nil && folder.file != nil && entry.named >= before {
			needed := need{folder.file, before}
			d.fsyncs[needed] = max(d.fsyncs[needed], entry.entry().call)
		}
		entry = folder
	}
}

func (d *diagnoser) change(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.Changes, text) {
		d.Changes = append(d.Changes, text)
	}
}
