package generator

import (
	"syscall"

	"github.com/powercut/powercut/workload"
)

// size bounds a file's length, whichever optional operations were refused.
type size struct {
	least, likely, most int64
}

func exactly(n int64) size { return size{n, n, n} }

func (s *size) growTo(end size) {
	*s = size{max(s.least, end.least), max(s.likely, end.likely), max(s.most, end.most)}
}

func isDirect(e workload.Effect) bool { return e.Flags&syscall.O_DIRECT != 0 }

// applyData does an operation that works only on a regular file, and reports whether it succeeds.
func (w *fsTree) applyData(op workload.Op) bool {
	e := op.Effect()
	if e.Data == workload.Copies {
		return w.copyRange(op)
	}
	if e.Path == workload.OpenedOrCreated && op.Path != "" {
		w.create(op.Path, regular)
	}
	n := &w.inodes[w.subject(op)]
	if n.kind != regular {
		return false
	}
	s, end := &n.size, op.Offset+op.Length
	switch {
	case e.Data == workload.Overwrites && e.Mapped:
		return end <= s.least
	case e.Data == workload.Overwrites && isDirect(e):
		s.growTo(size{0, end, end})
	case e.Data == workload.Overwrites:
		s.growTo(exactly(end))
	case e.Data == workload.Appends:
		*s = size{s.least + op.Length, s.likely + op.Length, s.most + op.Length}
	case e.Data == workload.Resizes:
		*s = exactly(op.Length)
	case e.Data == workload.Fallocates:
		return s.falloc(op)
	}
	return true
}

// falloc reports whether the call succeeds at the likely size. It updates the bounds either way,
// since the call may succeed at another size.
func (s *size) falloc(op workload.Op) bool {
	end := op.Offset + op.Length
	switch op.Falloc {
	case workload.Alloc, workload.Zero:
		s.growTo(size{0, end, end})
	case workload.Collapse:
		s.least = max(0, s.least-op.Length)
		if end >= s.likely {
			return false
		}
		s.likely -= op.Length
	case workload.Insert:
		s.most += op.Length
		if op.Offset >= s.likely {
			return false
		}
		s.likely += op.Length
	}
	return true
}

// copyRange creates the destination once the source is open, even if the call then fails.
func (w *fsTree) copyRange(op workload.Op) bool {
	from := w.subject(op)
	if !w.inodes[from].kind.opens() {
		return false
	}
	to := w.openOrCreate(op.Dest)
	source, dest := w.inodes[from], &w.inodes[to]
	if source.kind != regular || dest.kind != regular {
		return false
	}
	endFor := func(sourceSize int64) int64 {
		if sourceSize <= op.Offset {
			return 0
		}
		return op.DestOffset + min(op.Length, sourceSize-op.Offset)
	}
	end := size{endFor(source.size.least), endFor(source.size.likely), endFor(source.size.most)}
	overlaps := from == to && max(op.Offset, op.DestOffset) < min(op.Offset, op.DestOffset)+op.Length
	ok := !overlaps && (op.Verb == workload.Copy || op.Offset+op.Length <= source.size.likely)
	if !ok || op.Verb == workload.Clone {
		end.least = 0
	}
	if !ok {
		end.likely = 0
	}
	dest.size.growTo(end)
	return ok
}
