package app

import (
	"cmp"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// An ending is what the program does with the data of a version when the name stops leading to it.
// It is zero for a version that stays to the end, or only grows.
type ending struct {
	// successor is the next version of the name that the program intended.
	successor *version
	// replaced says that the successor takes the place of the data, so the name must have one of the two.
	replaced bool
	// moved is the same file under another name, if it still has one. archived says that the program keeps that.
	moved    *version
	archived bool
	// outputs are files that the program made of the data, which may go only once they are there:
	// all of them or, with anyOutput, one. guessed says that they may as well be unrelated, as a log is.
	outputs            []*version
	anyOutput, guessed bool
}

// ends says whether the name goes on to something that lacks the data of v.
func (v *version) ends() bool { return v.file != nil && v.next != nil && !v.next.grew }

// findEndings goes backwards in time, since an ending depends on those of the versions that end later.
func (h *History) findEndings() {
	ended := slices.DeleteFunc(slices.Clone(h.versions), func(v *version) bool { return !v.ends() })
	slices.SortStableFunc(ended, func(a, b *version) int { return cmp.Compare(b.next.step, a.next.step) })
	readers := map[trace.FileID][]*version{}
	for _, v := range h.versions {
		for _, source := range v.sources {
			readers[source] = append(readers[source], v)
		}
	}
	// The program keeps what an empty disk would be blamed for. All else is scratch.
	onEmptyDisk := h.newJudgement(nil)
	kept := func(v *version) bool { return onEmptyDisk.keeps(v) != whole }
	for _, v := range ended {
		v.successor = v.next
		for !v.successor.intended {
			v.successor = v.successor.next
		}
		v.moved = v.otherName()
		v.archived = v.moved != nil && kept(v.moved)
		if v.moved == nil && !v.Empty() && v.Type == tree.File {
			h.findOutputs(v, readers[v.file.id], kept)
		}
		v.replaced = !v.Empty() && !v.successor.Empty() && !v.rotated() && !h.isOldBackup(v)
		if v.replaced {
			v.outputs = nil // the new version is enough, whatever becomes of a backup
		}
	}
}

// rotated says whether v is a log that is put away, while a new one is started under its name.
func (v *version) rotated() bool {
	next := v.successor
	return (v.moved != nil || v.outputs != nil) && next.file.isLog && !slices.Contains(next.sources, v.file.id)
}

// isOldBackup says whether v makes room for the previous version of another name: one that is
// there before and after the program, and is given new contents. To swap two files is no backup.
func (h *History) isOldBackup(v *version) bool {
	backup := v.successor
	for _, id := range append(slices.Clone(backup.sources), backup.file.id) {
		for _, original := range h.files[id].versions {
			if original.path == v.path || original.Content != backup.Content {
				continue
			}
			last := h.latest[original.path]
			renewed := original.ends() && h.at(original.path, 0) != nil && last.file != nil
			swapped := last.file == v.file || slices.Contains(last.sources, v.file.id)
			if renewed && !swapped {
				return true
			}
		}
	}
	return false
}

// otherName returns the version under which the file lives on when it leaves the name of v.
func (v *version) otherName() *version {
	if v.next.file == v.file {
		return nil
	}
	for _, other := range v.file.versions {
		if other.step <= v.next.step && other.outlives(v) {
			return other
		}
	}
	return nil
}

// outlives says whether v is the latest of its name at some time after other has ended.
func (v *version) outlives(other *version) bool {
	return v.next == nil || v.next.step > other.next.step
}

// findOutputs picks from the versions that were written after a read of the file of v.
//
// A whole copy is an output even if a new log is started. Others count only if the data is dropped. A process
// that has read the file may write unrelated ones too, so only the likeliest kind of output counts.
func (h *History) findOutputs(v *version, written []*version, kept func(*version) bool) {
	var copies, created, likely, others []*version
	taken := map[*file]bool{v.file: true}
	for _, w := range written {
		if taken[w.file] || w.path == v.path || !w.intended || w.Empty() || !w.outlives(v) || !kept(w) {
			continue
		}
		taken[w.file] = true
		switch {
		case w.Content == v.Content:
			copies = append(copies, w)
		case v.file.opened < w.file.born && w.file.born <= v.next.step:
			created = append(created, w)
		case max(v.successor.synced, v.successor.named) <= w.call: // the program made the removal durable first
		case w.isRedirected() && w.file.born <= v.next.step, h.grewByInput(w, v):
			likely = append(likely, w)
		default:
			others = append(others, w)
		}
	}
	// A program that syncs some of its new files knows which of them matter.
	synced := slices.DeleteFunc(slices.Clone(created), func(w *version) bool { return w.synced >= v.next.call })
	switch {
	case copies != nil:
		v.outputs, v.anyOutput = copies, true
	case !v.successor.Empty():
	case len(synced) > 0:
		v.outputs = synced
	case created != nil:
		v.outputs = created
	case likely != nil:
		v.outputs, v.anyOutput = likely, true
	case others != nil:
		v.outputs, v.anyOutput, v.guessed = others, true, true
	}
}

// isRedirected says whether v is the first content of a new file that is no log,
// as when a shell creates the output of a command that has yet to open its input.
func (v *version) isRedirected() bool {
	earlier := func(other *version) bool { return other.intended && other.step < v.step }
	return v.file.born > 0 && !v.file.isLog && !slices.ContainsFunc(v.file.versions, earlier)
}

// grewByInput says whether w has gained just as many bytes as input has, or as all that its writer has newly read.
func (h *History) grewByInput(w, input *version) bool {
	first := w
	for first.grew && slices.Contains(first.prev.sources, input.file.id) {
		first = first.prev
	}
	before := &version{}
	if first.grew {
		before = first.prev
	}
	var read int64
	for _, id := range w.sources {
		if !slices.Contains(before.sources, id) {
			read += h.files[id].content.Size
		}
	}
	gained := w.Size - before.Size
	return gained == input.Size || gained == read
}

// targets returns the files with data that a symbolic link led to after a number of calls, or that were below that.
func (h *History) targets(link *version, calls int) (files []*version) {
	if link.target == "" {
		return nil
	}
	for _, v := range h.versions {
		below := strings.HasPrefix(v.path+"/", link.target+"/")
		if below && v.Type == tree.File && !v.Empty() && h.at(v.path, calls) == v {
			files = append(files, v)
		}
	}
	return files
}
