package app

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// never is the call by which something is durable that the program never syncs.
const never = math.MaxInt

// History is the versions that each name has in one run of a program.
// It is built by See and Return, and can judge once End has been called.
type History struct {
	calls     []trace.Call
	latest    map[string]*version
	versions  []*version // in the order in which they were seen
	files     map[trace.FileID]*file
	hasSynced bool // the program has made a sync of any kind
	unacked   []*version
}

// A file is one inode.
type file struct {
	id      trace.FileID
	born    trace.Step // 0 if it was there before the program
	opened  trace.Step // when the program first opened it, or 0
	content trace.Content
	synced  int // the call that made content durable, 0 if it was there before the program, or never

	wasDurable bool // it has had durable data since it was last empty
	updatable  bool // it is open for writing in place, and its first write is yet to come
	isLog      bool // it was opened to append while it was empty
	versions   []*version

	// It has been updated in place: at all, after some sync, and before a sync of its own.
	updated, updatedAfterSync, updatedBeforeSync bool
}

// unjudged says whether f is updated in place between syncs, as a database is.
func (f *file) unjudged() bool { return f.updatedAfterSync && f.updatedBeforeSync }

// A version is what one name led to for a while: some content of some file, or nothing.
type version struct {
	path string
	// file is nil if the name is gone. folder has the name, and is nil for the root.
	file, folder *file
	trace.Content
	sources    []trace.FileID
	target     string // of a symbolic link
	step       trace.Step
	call       int // after which it was first seen; 0 for one from before the program
	prev, next *version

	// grew says that it is prev with more at its end.
	grew bool
	// intended says that the program left the name like this on purpose, as opposed to on the way to something
	// else. It closed the file with data in it, or made the version durable, or ended with it.
	intended bool
	// The calls by which the program had made the content durable, and the name; or never.
	synced, named int
	// acked is the first call by which the program printed or exited while this version was the latest, or 0.
	acked int

	ending
}

// NewHistory starts with the names from before the program.
func NewHistory(initial []trace.Sighting) *History {
	h := &History{latest: map[string]*version{}, files: map[trace.FileID]*file{}}
	for _, s := range initial {
		v := h.add(0, s)
		v.call, v.intended, v.synced, v.named = 0, true, 0, 0
		v.file.synced, v.file.wasDurable = 0, !s.Empty()
	}
	h.unacked = nil
	return h
}

// See notes what has changed by a step. truncated says that a truncation has just returned.
func (h *History) See(step trace.Step, truncated bool, seen []trace.Sighting) {
	for _, s := range seen {
		f := h.files[s.File]
		inPlace := f != nil && f.wasDurable && f.content != s.Content && !s.Extends && !s.Empty() && !truncated
		if inPlace {
			f.updated, f.updatedAfterSync = true, h.hasSynced
		}
		h.add(step, s)
	}
}

func (h *History) add(step trace.Step, s trace.Sighting) *version {
	prev := h.latest[s.Path]
	v := &version{path: s.Path, Content: s.Content, sources: s.Sources, target: s.Target,
		step: step, call: len(h.calls) + 1, prev: prev, named: never}
	if s.File != 0 {
		f := h.files[s.File]
		if f == nil {
			f = &file{id: s.File, born: step}
			h.files[s.File] = f
		}
		if f.content != s.Content {
			f.content, f.synced, f.wasDurable = s.Content, never, f.wasDurable && !s.Empty()
		}
		if dir := path.Dir(s.Path); dir != "." {
			v.folder = h.latest[dir].file
		}
		if old := f.entryLike(v); old != nil {
			v.named = old.named
		}
		v.file, f.versions = f, append(f.versions, v)
		if s.Type == tree.File {
			v.synced = f.synced // all else is durable with its name
		}
		// A file that is closed, and then renamed, is as whole under its new name.
		same := func(other *version) bool { return other.intended && other.Content == s.Content }
		recent := f.versions[max(len(f.versions)-2, 0):]
		v.intended = s.Type != tree.File || !s.Empty() && slices.ContainsFunc(recent, same)
	}
	if prev != nil {
		prev.next = v
		v.grew = v.file != nil && v.file == prev.file && s.Extends
	}
	h.latest[s.Path], h.versions, h.unacked = v, append(h.versions, v), append(h.unacked, v)
	return v
}

// entryLike returns the current version of f with the folder and base name of v. The folder may have been renamed.
func (f *file) entryLike(v *version) *version {
	for _, old := range slices.Backward(f.versions) {
		current := old.next == nil || old.next.step == v.step
		if current && old.folder == v.folder && path.Base(old.path) == path.Base(v.path) {
			return old
		}
	}
	return nil
}

// Return notes a call, after See has been told what it changed.
func (h *History) Return(step trace.Step, c trace.Call) {
	h.calls = append(h.calls, c)
	if c.Injected {
		return
	}
	if c.Effect.Syncs() {
		h.hasSynced = true
		for name, v := range h.latest {
			coversAll := c.Effect == trace.SyncsAll || c.Effect == trace.SyncsRange
			if v.file != nil && v.file.updated && (coversAll || slices.Contains(c.Paths, name)) {
				v.file.updatedBeforeSync = true
			}
		}
	}
	switch c.Effect {
	case trace.SyncsAll:
		h.sync(c, func(*version) bool { return true }, func(*version) bool { return true })
	case trace.Prints, trace.Exits:
		h.acknowledge()
	}
	for _, name := range c.Paths {
		if v := h.latest[name]; v != nil && v.file != nil {
			h.touch(step, c, v)
		}
	}
}

// touch notes a call that names the latest version v.
func (h *History) touch(step trace.Step, c trace.Call, v *version) {
	f := v.file
	ofFile := func(other *version) bool { return other.file == f }
	none := func(*version) bool { return false }
	switch c.Effect {
	case trace.Opens, trace.Appends, trace.Updates, trace.Truncates:
		f.opened = cmp.Or(f.opened, step)
		f.updatable = c.Effect == trace.Updates
		f.isLog = f.isLog || c.Effect == trace.Appends && v.Empty()
	case trace.Closes:
		for _, name := range f.versions {
			name.intended = name.intended || name.next == nil && !name.Empty()
		}
	case trace.SyncsWrite:
		if before := v.prev; before != nil && before.file == f && (before.Empty() || before.synced != never) {
			c.Began = step
			h.sync(c, ofFile, none)
		}
	case trace.SyncsFile:
		if v.Type == tree.Directory {
			h.sync(c, none, func(other *version) bool { return h.folderOf(other.path) == v.path })
		} else {
			h.sync(c, ofFile, none)
		}
	}
}

// sync makes durable, as they were when c began, the contents and the names that it covers.
func (h *History) sync(c trace.Call, coversContent, coversName func(*version) bool) {
	number := len(h.calls)
	for _, v := range h.latest {
		for v != nil && v.step > c.Began {
			v = v.prev
		}
		if v == nil {
			continue
		}
		if v.file != nil && coversContent(v) {
			v.synced, v.intended = min(v.synced, number), true
			v.file.wasDurable = v.file.wasDurable || !v.Empty()
			if v.file.content == v.Content {
				v.file.synced = min(v.file.synced, number)
			}
		}
		if coversName(v) {
			v.intended = v.intended || v.synced != never
			for same := v.entry(); same != nil && same.file == v.file; same = same.next {
				same.named = min(same.named, number)
			}
		}
	}
}

// entry returns the version with which the name of v began to lead to its file.
func (v *version) entry() *version {
	for v.prev != nil && v.prev.file == v.file {
		v = v.prev
	}
	return v
}

// folderOf returns the nearest folder above a name that exists.
func (h *History) folderOf(name string) string {
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if v := h.latest[name]; v != nil && v.file != nil {
			break
		}
	}
	return name
}

func (h *History) acknowledge() {
	for _, v := range h.unacked {
		if v.next == nil {
			v.acked = len(h.calls)
		}
	}
	h.unacked = nil
}

// End takes the latest versions for those that the program meant to leave.
func (h *History) End() {
	for _, v := range h.latest {
		v.intended = true
	}
	h.findEndings()
}

// at returns the version that a name had after a number of calls, or nil.
func (h *History) at(name string, calls int) *version {
	v := h.latest[name]
	for v != nil && v.call > calls {
		v = v.prev
	}
	return v
}

// pathDurable returns the call by which the name of v, and that of each folder above it, was durable.
func (h *History) pathDurable(v *version) int {
	durable := v.named
	for name := path.Dir(v.path); name != "." && durable != never; name = path.Dir(name) {
		if folder := h.at(name, v.call); folder != nil && folder.file != nil {
			durable = max(durable, folder.named)
		}
	}
	return durable
}

// Lengths lists, ascending, the sizes from which files grew. A Disk needs the sums of those prefixes.
func (h *History) Lengths() []int64 {
	lengths := map[int64]bool{}
	for _, v := range h.versions {
		if v.grew && !v.prev.Empty() {
			lengths[v.prev.Size] = true
		}
	}
	return slices.Sorted(maps.Keys(lengths))
}

// Unjudged lists the files that cannot be judged by their bytes, of those that the program starts or ends with.
func (h *History) Unjudged() (paths []string) {
	for _, v := range h.versions {
		if v.file != nil && v.file.unjudged() && (v.step == 0 || v.next == nil) {
			paths = append(paths, v.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Exposed returns the files and folders whose fsync, right after the last call, would put a half-done change on the
// disk, as a commit or a writeback at that time does. It leaves out the data of new files, so as to hide no missing
// fsync. A new, empty file harms none that was there before, so its folder counts only with creations.
func (h *History) Exposed(creations bool) (ids []trace.FileID) {
	for _, v := range slices.Backward(h.versions) {
		if v.call < len(h.calls) {
			break
		}
		switch {
		case v.file != nil && v.prev != nil && v.file == v.prev.file:
			if v.Size < v.prev.Size {
				ids = append(ids, v.file.id)
			}
		case v.file == nil || v.file.born != v.step || creations:
			ids = append(ids, h.latest[h.folderOf(v.path)].file.id)
		}
	}
	if c := h.calls[len(h.calls)-1]; c.Effect == trace.Writes && len(c.Paths) > 0 {
		if v := h.latest[c.Paths[0]]; v != nil && v.file != nil && v.file.updatable && v.file.wasDurable {
			v.file.updatable, ids = false, append(ids, v.file.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// PathOf returns a name that a file has now, or else the last one that it had.
func (h *History) PathOf(id trace.FileID) string {
	f := h.files[id]
	if f == nil {
		return ""
	}
	if i := slices.IndexFunc(f.versions, func(v *version) bool { return v.next == nil }); i >= 0 {
		return f.versions[i].path
	}
	return f.versions[len(f.versions)-1].path
}
