package generator

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// A faultShare is the percentage of workloads that get a fail, or a fill.
type faultShare struct {
	verb    workload.Verb
	percent int
	named   bool // by the user's list
}

// namedPercent is the share of a fault that the user's list names.
const namedPercent = 50

// chooseFaults sets g.faults from the user's list, and returns the rest of that.
// A fault is added to a finished workload, so naming one does not narrow the list of other operations.
func (g *Generator) chooseFaults(only []string) (rest []string) {
	g.faults = []faultShare{{verb: workload.Fail, percent: 6}, {verb: workload.Fill, percent: 3}}
	narrowed := false
	for _, item := range only {
		word, leftOut := strings.CutPrefix(strings.ToLower(strings.TrimSpace(item)), "-")
		i := slices.IndexFunc(g.faults, func(f faultShare) bool { return string(f.verb) == word && !g.shadows(f.verb) })
		switch {
		case i < 0:
			rest, narrowed = append(rest, item), narrowed || !leftOut
		case leftOut:
			g.faults[i].percent = 0
		default:
			g.faults[i].percent, g.faults[i].named, narrowed = namedPercent, true, true
		}
	}
	g.faults = slices.DeleteFunc(g.faults, func(f faultShare) bool {
		return narrowed && !f.named || !g.allowsFault(f.verb)
	})
	return rest
}

// allowsFault says whether the file system can be given a fault.
func (g *Generator) allowsFault(verb workload.Verb) bool {
	if g.shadows(verb) || g.spec.Lacks(workload.Op{Verb: verb}) || !g.profile.Layout.Allows(verb) {
		return false
	}
	if verb == workload.Fail {
		_, held := g.profile.Promises[specs.SurvivesWriteErrors]
		return held && g.profile.DiskCount() == 1
	}
	// Some file systems accept fallocate, but reserve nothing.
	_, reserves := g.profile.Promises[specs.FsyncKeepsReserved]
	return reserves && g.profile.DiskSize <= mostFilled
}

// WithFaults returns most workloads as they are, and a share of them with a request that fails, or on a disk
// that fills up. With onlyNamed, it adds only the faults that the user's list names.
func (g *Generator) WithFaults(random *rand.Rand, w *workload.Workload, onlyNamed bool) *workload.Workload {
	draw := random.IntN(100)
	for _, f := range g.faults {
		if draw -= f.percent; draw >= 0 {
			continue
		}
		if onlyNamed && !f.named || workload.Faulty(w.Ops) {
			break
		}
		ops := withFill(random, w.Ops)
		if f.verb == workload.Fail {
			ops = withFailure(random, w.Ops)
		}
		// Parse refuses a fault beside threads or a crash, and a fill while the file system is frozen.
		if faulty, err := g.parse(ops); err == nil {
			return faulty
		}
		break
	}
	return w
}

// withFailure fails a request of one promise, and mostly tries that promise again, as a program would.
// A file system that shuts down ends the workload, so the later promises are the likelier.
func withFailure(random *rand.Rand, ops []workload.Op) []workload.Op {
	var candidates []int
	for i, op := range ops {
		if promises(op) && op.Effect().Mount == workload.KeepsMount {
			candidates = append(candidates, i)
		}
	}
	if len(candidates) == 0 {
		return ops
	}
	at := max(pick(random, candidates...), pick(random, candidates...))
	fail := workload.Op{Verb: workload.Fail, Request: workload.WriteRequest,
		Count: pick[uint32](random, 0, 0, 0, 2, 2, 3, 4, 6)}
	if random.IntN(4) == 0 {
		fail.Request, fail.Count = workload.FlushRequest, pick[uint32](random, 0, 0, 2)
	}
	promise := ops[at]
	steps := []workload.Op{fail, promise}
	switch last := lastWrite(ops[:at], promise); random.IntN(6) {
	case 0: // the error is met by a call that cannot report it
		steps = []workload.Op{fail, {Verb: workload.Sync}, promise}
	case 1, 2:
		steps = append(steps, promise)
	case 3, 4:
		steps = slices.Concat(steps, last, []workload.Op{promise})
	}
	return slices.Concat(ops[:at], steps, ops[at+1:])
}

// lastWrite returns the last of some operations that overwrites the file of a promise, if there is one.
func lastWrite(ops []workload.Op, promise workload.Op) []workload.Op {
	for _, op := range slices.Backward(ops) {
		if op.Effect().Data == workload.Overwrites && op.Path == promise.Path && op.Handle == promise.Handle {
			return []workload.Op{op}
		}
	}
	return nil
}

// withFill fills the disk in the first half of a workload. Often it leaves a little space, as filling does for an
// aged disk, so that the disk runs out in the middle of an operation. Sometimes it gives all back later on.
func withFill(random *rand.Rand, ops []workload.Op) []workload.Op {
	steps := []workload.Op{{Verb: workload.Fill, Path: fullFile}}
	if spare := pick[int64](random, 0, 0, 4, 16, 64, 256) << 10; spare > 0 {
		steps = []workload.Op{
			{Verb: workload.Creat, Path: spareFile},
			{Verb: workload.Falloc, Path: spareFile, Falloc: workload.Keep, Length: spare},
			steps[0],
			{Verb: workload.Unlink, Path: spareFile},
		}
	}
	at := random.IntN(len(ops)/2 + 1)
	rest := slices.Clone(ops[at:])
	if random.IntN(3) == 0 {
		rest = slices.Insert(rest, random.IntN(len(rest)), workload.Op{Verb: workload.Unlink, Path: fullFile})
	}
	return slices.Concat(ops[:at], steps, rest)
}
