package overlap

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// A run is a workload's operations with their recording. Its methods name an operation by its index.
type run struct {
	ops []workload.Op
	*record.Recording
}

// precedes says whether one operation had returned before another was called.
func (r run) precedes(a, b int) bool { return r.Spans[a].End < r.Spans[b].Start }

// changes lists the operations of a window that can change the tree, as they returned.
func (r run) changes(w workload.Window) (indexes []int) {
	for i := w.First; i <= w.Last; i++ {
		if r.ops[i].Modifies() {
			indexes = append(indexes, i)
		}
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Compare(r.Spans[a].End, r.Spans[b].End) })
	return indexes
}

// overlapping returns each pair of a window's changes that have overlapped, and of which something is true.
func (r run) overlapping(w workload.Window, is func(a, b int) bool) (pairs [][2]int) {
	changes := r.changes(w)
	for k, a := range changes {
		for _, b := range changes[:k] {
			if r.Overlaps(a, b) && is(a, b) {
				pairs = append(pairs, [2]int{min(a, b), max(a, b)})
			}
		}
	}
	return pairs
}

// orders returns those in which a window's operations may have taken effect. Of the orders that differ only in
// operations that commute it has one, the nearest to that of the returns. The first order is that of the returns.
func (r run) orders(w workload.Window) (orders [][]int) {
	conflicts, seen := r.overlapping(w, r.conflict), map[uint64]bool{}
	var extend func(order, left []int)
	extend = func(order, left []int) {
		for k, next := range left {
			if !slices.ContainsFunc(left, func(other int) bool { return r.precedes(other, next) }) {
				extend(append(slices.Clip(order), next), slices.Concat(left[:k], left[k+1:]))
			}
		}
		if len(left) > 0 {
			return
		}
		var swaps uint64 // the limits of a window keep the pairs fewer than its bits
		for bit, pair := range conflicts {
			if slices.Index(order, pair[0]) > slices.Index(order, pair[1]) {
				swaps |= 1 << bit
			}
		}
		if !seen[swaps] {
			seen[swaps], orders = true, append(orders, r.withOthers(w, order))
		}
	}
	extend(nil, r.changes(w))
	return orders
}

// withOthers adds to an order of changes the operations that change nothing. Each goes before the first change
// that had not returned when it was called, so that its promise covers no other. The wait goes last.
func (r run) withOthers(w workload.Window, changes []int) (order []int) {
	for i := w.First; i <= w.Last; i++ {
		if r.ops[i].Modifies() {
			continue
		}
		for len(changes) > 0 && (r.precedes(changes[0], i) || r.ops[i].Verb == workload.Wait) {
			order, changes = append(order, changes[0]), changes[1:]
		}
		order = append(order, i)
	}
	return append(order, changes...)
}

// conflict says whether the order of two changes may matter. If it wrongly says no, as it may where
// a path goes through a symbolic link, no order fits the recording, and so there is no false alarm.
func (r run) conflict(a, b int) bool {
	x, y := r.ops[a], r.ops[b]
	// An ioctl may change anything.
	if x.Call != nil || y.Call != nil || mayPromise(x, y) || mayPromise(y, x) || r.shareInode(a, b) {
		return true
	}
	sameEntry := func(m, n validfinder.Name) bool {
		return m.Dir != "" && m.Dir == n.Dir && strings.EqualFold(m.Name, n.Name)
	}
	return anyPair(r.Results[a].Names, r.Results[b].Names, sameEntry) ||
		anyPair(paths(x), paths(y), func(p, q string) bool {
			return strings.HasPrefix(p+"/", q+"/") || strings.HasPrefix(q+"/", p+"/")
		})
}

// mayPromise says whether a synchronous write may cover another operation, which takes a name from
// a file that the recording does not tell.
func mayPromise(write, other workload.Op) bool {
	return write.Effect().Persists != workload.PersistsNothing && other.Effect().Unlinks()
}

func (r run) shareInode(a, b int) bool {
	inodes := func(i int) []tree.ID { return slices.Concat(r.Results[i].Touched(), r.Results[i].Arguments) }
	return anyPair(inodes(a), inodes(b), func(x, y tree.ID) bool { return x != "" && x == y })
}

func paths(op workload.Op) []string {
	return slices.DeleteFunc([]string{string(op.Path), string(op.Dest)}, func(p string) bool { return p == "" })
}

func anyPair[T any](as, bs []T, match func(a, b T) bool) bool {
	return slices.ContainsFunc(as, func(a T) bool {
		return slices.ContainsFunc(bs, func(b T) bool { return match(a, b) })
	})
}

// interleave says whether two changes of one file's data may mix, since no lock keeps them apart. A store through a
// mapping takes none, a copy reads its source in parts, and open(2) warns of mixing direct and buffered writes.
func (r run) interleave(a, b int) bool {
	x, y := r.ops[a], r.ops[b]
	ex, ey := x.Effect(), y.Effect()
	if ex.Data == workload.KeepsData || ey.Data == workload.KeepsData || !r.shareInode(a, b) {
		return false
	}
	if ex.Data == workload.Overwrites && ey.Data == workload.Overwrites && (endsBefore(x, y) || endsBefore(y, x)) {
		return false
	}
	mixed := ex.WritesPattern() && ey.WritesPattern() && (ex.Flags^ey.Flags)&syscall.O_DIRECT != 0
	return mixed || ex.Mapped || ey.Mapped || x.Verb == workload.Copy || y.Verb == workload.Copy
}

// endsBefore says whether all blocks of one write lie before those of another.
func endsBefore(x, y workload.Op) bool {
	return (x.Offset+x.Length-1)/tree.BlockSize < y.Offset/tree.BlockSize
}
