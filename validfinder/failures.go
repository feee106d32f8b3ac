package validfinder

import (
	"math"
	"slices"
	"syscall"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// This file says what is left of a history's promises once the disk has failed a request.
//
// When writeback fails, Linux marks the pages clean and notes the error in the file's mapping. The next fsync of
// the file reports it, and later ones succeed although the data was never written: see "Handling errors during
// writeback" in Documentation/filesystems/vfs.rst. So a failure puts all unsynced data in doubt, and for each file:
//
//   - a promise that succeeds before any error was reported ends the doubt, since it had to report one;
//   - once an error was reported or may have been forgotten, the data stays in doubt until it is overwritten
//     in whole blocks, and a promise of that succeeds;
//   - a promise that only repeats one which has failed says nothing at all, of a directory either.

// Failure is when the disk failed a request: after Time operations had returned or, if During, in the last of them.
type Failure struct {
	Time   int
	During bool
}

// Doubt is a part of a file that may hold anything, from the start of its step until the time Until.
// It consists of whole blocks.
type Doubt struct {
	Inode tree.ID
	Range tree.Range
	Until int
}

// AfterFailures returns h, which is a history of ops, as it holds for a run of them that had some failures.
// results has those of the operations that the run got to. With no failure, only a promise
// that fails for lack of space puts data in doubt.
func (h *History) AfterFailures(ops []workload.Op, results []Result, failures []Failure) *History {
	a := &amender{steps: slices.Clone(h.Steps), files: map[tree.ID]*cachedFile{}, reported: map[tree.ID]bool{}}
	for id, n := range h.Initial.Inodes {
		a.seeSize(id, n.Attributes)
	}
	for i, result := range results {
		a.now = i + 1
		op, step := ops[i], &a.steps[i]
		a.noteWrites(op, step)
		if slices.Contains(failures, Failure{a.now, true}) {
			a.fail()
		}
		a.spread(op, step)
		a.conclude(op, step, result.Errno)
		if slices.Contains(failures, Failure{a.now, false}) {
			a.fail()
		}
	}
	for i := len(results); i < len(a.steps); i++ {
		a.steps[i] = Step{Errno: syscall.ECANCELED}
	}
	for id, f := range a.files {
		for _, d := range f.doubts {
			step := &a.steps[d.from-1]
			step.Doubts = append(slices.Clip(step.Doubts), Doubt{id, d.Range, d.until})
		}
	}
	return &History{Initial: h.Initial, Steps: a.steps}
}

// An amender is one call of AfterFailures.
type amender struct {
	steps  []Step
	files  map[tree.ID]*cachedFile
	now    int  // the time that the operation at hand leads to
	failed bool // some request has
	// reported has the inodes on which an operation has failed since then, and which none has changed after that.
	reported map[tree.ID]bool
}

// A cachedFile is a regular file as the page cache has it.
type cachedFile struct {
	size   int64
	dirty  []tree.Range // the blocks that may be written back before the next promise
	doubts []*doubt
	// sizeUnknown says that the run's size may differ from the history's, so that an append may land anywhere.
	sizeUnknown bool
}

type doubt struct {
	tree.Range
	from, until int
	// unreported says that if the data was not written, the next promise has to fail.
	unreported bool
}

const forever = math.MaxInt

var wholeFile = tree.Range{End: math.MaxInt64 &^ (tree.BlockSize - 1)}

func (a *amender) seeSize(id tree.ID, attributes tree.Attributes) {
	if attributes.Type != tree.File {
		return
	}
	if a.files[id] == nil {
		a.files[id] = &cachedFile{}
	}
	a.files[id].size = attributes.Size
}

// filesOf returns the regular files among some inodes.
func (a *amender) filesOf(ids ...tree.ID) (files []*cachedFile) {
	for _, id := range ids {
		if f := a.files[id]; f != nil {
			files = append(files, f)
		}
	}
	return files
}

// noteWrites makes dirty all that an operation may cause to be written, even with the contents that it had.
func (a *amender) noteWrites(op workload.Op, step *Step) {
	var before int64
	if f := a.files[step.Touched[0]]; f != nil {
		before = f.size
	}
	for _, change := range step.Inodes {
		a.seeSize(change.Inode, change.Attributes)
	}
	if op.Effect().FromSpec {
		for _, f := range a.filesOf(slices.Concat(step.Touched, step.Arguments)...) {
			f.dirty = []tree.Range{wholeFile}
		}
	} else if f := a.files[step.Touched[0]]; f != nil && op.Modifies() {
		// The last block is zeroed past the end, and written if it leaves the inode for a block of its own.
		ranges := []tree.Range{changedBy(op, before, f.size), {Start: before, End: before}, {Start: f.size, End: f.size}}
		for _, r := range ranges {
			f.dirty = append(f.dirty, blocksAround(r))
		}
		f.dirty = intersect(f.dirty, []tree.Range{wholeFile})
	}
}

// changedBy returns the bytes that an operation may write in its file, whose size it takes from before to after.
func changedBy(op workload.Op, before, after int64) tree.Range {
	switch data := op.Effect().Data; {
	case data == workload.Appends:
		return tree.Range{Start: before, End: after}
	case data == workload.Copies && op.Length > 0:
		return tree.Range{Start: op.DestOffset, End: op.DestOffset + op.Length}
	case data == workload.Copies, op.Falloc.Shifts():
		return wholeFile
	case data == workload.Overwrites, data == workload.Fallocates:
		return tree.Range{Start: op.Offset, End: op.Offset + op.Length}
	}
	return tree.Range{}
}

// fail takes in a failed request, which may have been for any dirty block.
func (a *amender) fail() {
	a.failed = true
	for _, f := range a.files {
		f.doubtDirty(a.now)
	}
}

// spread follows doubtful data to the places that an operation may move or copy it to.
func (a *amender) spread(op workload.Op, step *Step) {
	e := op.Effect()
	var sources, targets []*cachedFile
	switch {
	case e.FromSpec || e.Mount != workload.KeepsMount:
		// An error is forgotten with its inode, and an ioctl may consume any file's.
		for _, f := range a.files {
			if f.inDoubt() {
				f.giveUp(a.now)
				sources, f.sizeUnknown = append(sources, f), f.sizeUnknown || !e.FromSpec
			}
		}
		if e.FromSpec {
			targets = a.filesOf(slices.Concat(step.Touched, step.Arguments, changedInodes(step))...)
		}
	case e.Data == workload.Copies:
		sources, targets = a.filesOf(step.Arguments...), a.filesOf(step.Touched[0])
	case op.Falloc.Shifts():
		sources, targets = a.filesOf(step.Touched[0]), a.filesOf(step.Touched[0])
	case e.Data == workload.Appends:
		targets = slices.DeleteFunc(a.filesOf(step.Touched[0]), func(f *cachedFile) bool { return !f.sizeUnknown })
		sources = targets
	}
	if !slices.ContainsFunc(sources, func(f *cachedFile) bool { return f.inDoubt() || f.sizeUnknown }) {
		return
	}
	for _, f := range targets {
		f.dirty, f.sizeUnknown = []tree.Range{wholeFile}, true
		f.giveUp(a.now)
	}
}

func changedInodes(step *Step) (ids []tree.ID) {
	for _, change := range step.Inodes {
		ids = append(ids, change.Inode)
	}
	return ids
}

// conclude takes in how an operation ended in the run, and takes away a promise that it has not made there.
func (a *amender) conclude(op workload.Op, step *Step, errno syscall.Errno) {
	if errno == 0 && op.Modifies() {
		delete(a.reported, step.Touched[0])
		for _, name := range step.Names {
			delete(a.reported, name.Dir)
		}
	}
	// sync(2) reports no error, so its return says nothing once there has been one.
	if errno != 0 || a.failed && step.Promise.Scope == Everything || a.reported[step.Promise.Inode] {
		step.Promise = Promise{}
	}
	if errno != 0 && (a.failed || errno == syscall.ENOSPC && !op.Modifies()) {
		a.reported[step.Touched[0]] = step.Touched[0] != ""
		for _, f := range a.filesOf(slices.Concat(step.Touched, step.Arguments)...) {
			f.giveUp(a.now)
			f.sizeUnknown = f.sizeUnknown || op.Modifies()
		}
		return
	}
	if f := a.files[step.Touched[0]]; f != nil && errno == 0 && op.Effect().Data == workload.Overwrites {
		for _, d := range f.doubtsWithin(f.covered(tree.Range{Start: op.Offset, End: op.Offset + op.Length})) {
			d.unreported = true
		}
	}
	a.keep(step.Promise)
}

// keep takes in a promise that has succeeded.
func (a *amender) keep(p Promise) {
	if p.Scope == Everything {
		for _, f := range a.files {
			f.dirty = nil
		}
	}
	f := a.files[p.Inode]
	if f == nil {
		return
	}
	kept := wholeFile
	if p.Range != nil {
		kept = f.covered(*p.Range)
	}
	f.dirty = intersect(f.dirty, []tree.Range{{End: kept.Start}, {Start: kept.End, End: wholeFile.End}})
	for _, d := range f.doubtsWithin(kept) {
		if d.unreported {
			d.until = a.now
		}
	}
}

func (f *cachedFile) inDoubt() bool {
	return slices.ContainsFunc(f.doubts, func(d *doubt) bool { return d.until == forever })
}

// doubtDirty puts the dirty blocks in doubt.
func (f *cachedFile) doubtDirty(now int) {
	for _, r := range f.dirty {
		f.doubts = append(f.doubts, &doubt{Range: r, from: now, until: forever, unreported: true})
	}
}

// giveUp takes in that no later promise need report what has become of the blocks that are dirty or in doubt.
func (f *cachedFile) giveUp(now int) {
	f.doubtDirty(now)
	f.dirty = nil
	for _, d := range f.doubts {
		d.unreported = false
	}
}

// doubtsWithin cuts the doubts that have not ended at both ends of a range, and returns the parts inside it.
func (f *cachedFile) doubtsWithin(r tree.Range) (inside []*doubt) {
	for _, d := range f.doubts {
		start, end := max(d.Start, r.Start), min(d.End, r.End)
		if d.until != forever || start >= end {
			continue
		}
		for _, rest := range []tree.Range{{Start: d.Start, End: start}, {Start: end, End: d.End}} {
			if rest.Start < rest.End {
				f.doubts = append(f.doubts, &doubt{rest, d.from, d.until, d.unreported})
			}
		}
		d.Range, inside = tree.Range{Start: start, End: end}, append(inside, d)
	}
	return inside
}

// covered returns the blocks of which a range has all bytes that lie within the file. It may end before its start.
func (f *cachedFile) covered(r tree.Range) tree.Range {
	inner := tree.Range{Start: blocksAround(tree.Range{End: r.Start}).End, End: r.End &^ (tree.BlockSize - 1)}
	if r.End >= f.size && !f.sizeUnknown {
		inner.End = blocksAround(r).End
	}
	return inner
}

// blocksAround returns the whole blocks that hold a range, and for an empty one the block that it lies inside.
func blocksAround(r tree.Range) tree.Range {
	const within = tree.BlockSize - 1
	return tree.Range{Start: r.Start &^ within, End: (min(r.End, wholeFile.End) + within) &^ within}
}
