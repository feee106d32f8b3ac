package app

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// A fate is what the program does with the data of a version when the name stops leading to it.
// It is empty for a version that stays to the end, or only grows.
type fate struct {
	// successor is the next version of the name that the program meant. If that is empty, the data was dropped.
	successor *version
	// moved is the same file under another name, if it still has one.
	moved *version
	// heirs are files that the program made of the data. It meant to drop the data only once they are there:
	// all of them or, with anyHeir, one.
	heirs   []*version
	anyHeir bool
}

// ends says whether the name goes on to something that lacks the data of v.
func (v *version) ends() bool { return v.file != nil && v.next != nil && !v.next.grew }

// findFates goes backwards in time, since a fate depends on those of the versions that end later.
func (h *History) findFates() {
	ending := slices.DeleteFunc(slices.Clone(h.versions), func(v *version) bool { return !v.ends() })
	slices.SortStableFunc(ending, func(a, b *version) int { return cmp.Compare(b.next.step, a.next.step) })
	readers := map[trace.FileID][]*version{}
	for _, v := range h.versions {
		for _, source := range v.sources {
			readers[source] = append(readers[source], v)
		}
	}
	onEmptyDisk := h.newJudgement(nil)
	lasts := func(v *version) bool { return onEmptyDisk.keeps(v) != whole }
	for _, v := range ending {
		for v.successor = v.next; !v.successor.meant; {
			v.successor = v.successor.next
		}
		if v.moved = v.otherName(); v.moved == nil && !v.Empty() && v.Type == tree.File {
			v.findHeirs(readers[v.file.id], lasts)
		}
	}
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

// findHeirs picks from the versions that were written after a read of the file. lasts tells them from scratch files.
//
// A whole copy is an heir even if the name gets new data. Others count only if the data is dropped. A process
// that has read the file may write unrelated ones too, such as a log, so only the likeliest kind of heir counts.
func (v *version) findHeirs(written []*version, lasts func(*version) bool) {
	var copies, made, older, later []*version
	taken := map[*file]bool{v.file: true}
	for _, w := range written {
		if taken[w.file] || w.path == v.path || !w.meant || w.Empty() || !w.outlives(v) || !lasts(w) {
			continue
		}
		switch taken[w.file] = true; {
		case w.Content == v.Content:
			copies = append(copies, w)
		case w.file.born > v.next.step:
			later = append(later, w)
		case w.file.born > v.file.opened:
			made = append(made, w)
		default:
			older = append(older, w)
		}
	}
	// A program that syncs some of its new files knows which of them matter.
	synced := slices.DeleteFunc(slices.Clone(made), func(w *version) bool { return w.synced >= v.next.call })
	switch {
	case copies != nil:
		v.heirs, v.anyHeir = copies, true
	case !v.successor.Empty():
	case len(synced) > 0:
		v.heirs = synced
	case made != nil:
		v.heirs = made
	case older != nil:
		v.heirs, v.anyHeir = older, true
	case later != nil && max(v.successor.synced, v.successor.named) > later[0].call:
		v.heirs = later[:1] // unless the program made the removal durable first
	}
}
