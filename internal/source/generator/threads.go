package generator

import (
	"math/rand/v2"
	"slices"
	"syscall"

	"github.com/powercut/powercut/workload"
)

// threadsWord stands for threads and holds in the user's list of operations.
const threadsWord = "threads"

// MakesThreads says whether the list of operations, and the spec's short names, allow Threaded.
func (g *Generator) MakesThreads() bool {
	return g.threads && !g.shadows(workload.Hold) && !g.shadows(workload.Wait)
}

// Threaded returns w with up to two windows, in each of which an operation that waits for the disk overlaps the next.
// It returns w itself if that has no place for one.
func (g *Generator) Threaded(random *rand.Rand, w *workload.Workload) *workload.Workload {
	may := func(verb workload.Verb) bool { return g.uses[string(verb)] != unused && !g.shadows(verb) }
	threaded, err := g.parse(addWindows(random, w.Ops, may))
	if err != nil { // as for more data than a workload may write
		return w
	}
	return threaded
}

// Threaded is Generator.Threaded for a workload of the function Generate. Every operation of the result has "?".
func Threaded(random *rand.Rand, w *workload.Workload) *workload.Workload {
	ops := addWindows(random, w.Ops, func(workload.Verb) bool { return true })
	threaded, err := workload.Parse(w.Name, []byte(optionalText(ops)), nil)
	if err != nil {
		return w
	}
	return threaded
}

// addWindows first drops what no workload with threads may have.
func addWindows(random *rand.Rand, ops []workload.Op, may func(workload.Verb) bool) []workload.Op {
	ops = slices.DeleteFunc(workload.Sequential(ops), workload.Op.ExcludesThreads)
	// The later window comes first, so that the places before it keep their indexes.
	end := len(ops)
	for range pick(random, 1, 1, 2) {
		starts := windowStarts(ops[:end])
		if len(starts) == 0 {
			break
		}
		first := pick(random, starts...)
		last := first + 1
		for most := min(last+pick(random, 0, 1, 2, 2, 3, 4), end); last < most && ops[last].MayOverlap(); {
			last++
		}
		ops = slices.Concat(ops[:first], windowAround(random, ops[first:last], may), ops[last:])
		end = first
	}
	return ops
}

// windowStarts lists the operations that a window can start with. Those that wait for the disk are there many times.
func windowStarts(ops []workload.Op) (starts []int) {
	frozen := false
	for i, op := range ops {
		frozen = op.Verb == workload.Freeze || frozen && op.Verb != workload.Thaw
		switch {
		case frozen || !op.MayOverlap():
		case usesDisk(op):
			starts = append(starts, slices.Repeat([]int{i}, 12)...)
		case op.Modifies():
			starts = append(starts, i)
		}
	}
	return starts
}

func usesDisk(op workload.Op) bool {
	e := op.Effect()
	return e.Persists != workload.PersistsNothing || e.Flags&syscall.O_DIRECT != 0 || op.Call != nil ||
		op.Verb == workload.Syncrange || op.Verb == workload.Writeback
}

// windowAround returns a window in which the first of some operations runs in a thread, while the others go on.
func windowAround(random *rand.Rand, ops []workload.Op, may func(workload.Verb) bool) (lines []workload.Op) {
	first := ops[0]
	if usesDisk(first) && random.IntN(10) > 0 {
		hold := workload.Op{Verb: workload.Hold, Request: workload.WriteRequest}
		hold.Count = pick[uint32](random, 0, 0, 0, 2, 2, 3)
		if promises(first) && random.IntN(4) == 0 {
			hold.Request, hold.Count = workload.FlushRequest, pick[uint32](random, 0, 0, 2)
		}
		lines = append(lines, hold)
	}
	rest := slices.Clone(ops[1:])
	if len(rest) == 0 || random.IntN(2) == 0 {
		rest = slices.Concat(rivals(random, first, may), rest)
	}
	first.Thread = true
	lines, threads := append(lines, first), 1
	for i, op := range rest {
		// A second thread that blocks on the held request does not end the hold.
		if i < len(rest)-1 && threads < workload.MaxThreads && random.IntN(4) == 0 {
			op.Thread, threads = true, threads+1
		}
		lines = append(lines, op)
	}
	return append(lines, workload.Op{Verb: workload.Wait})
}

// rivals returns a change to the file of an operation, and often an fsync, since most races need both on one inode.
func rivals(random *rand.Rand, op workload.Op, may func(workload.Verb) bool) []workload.Op {
	if !op.Effect().OnFile {
		op = workload.Op{Path: "foo"}
	}
	change := pick(random,
		workload.Op{Verb: workload.Append, Length: pick[int64](random, 100, 4096, 5000)},
		workload.Op{Verb: workload.Append, Length: 100},
		workload.Op{Verb: workload.Write, Offset: pick[int64](random, 0, op.Offset, 8192), Length: 4096},
		workload.Op{Verb: workload.Truncate, Length: pick[int64](random, 0, 100, 16384)},
		workload.Op{Verb: workload.Chmod, Mode: 0o700},
		workload.Op{Verb: workload.Setxattr, Name: "user.a", Value: "racing"},
		workload.Op{Verb: workload.Link, Dest: "racing"},
	)
	var ops []workload.Op
	promise := workload.Op{Verb: pick(random, workload.Fsync, workload.Fsync, workload.Fdatasync, "")}
	for _, rival := range []workload.Op{change, promise} {
		rival.Path, rival.Handle = op.Path, op.Handle
		if rival.Verb != "" && may(rival.Verb) && (rival.Path != "" || rival.Effect().OnFile) {
			ops = append(ops, rival)
		}
	}
	return ops
}
