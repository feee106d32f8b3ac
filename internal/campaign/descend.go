package campaign

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/workload"
)

// parentOf favours the entries that brought many points, and the later ones, whose points were the harder to reach.
func parentOf(random *rand.Rand, corpus []Entry) Entry {
	merit := func(i int) float64 { return float64(i+1) * math.Sqrt(float64(corpus[i].Points+1)) }
	byMerit := func(a, b int) int { return cmp.Compare(merit(a), merit(b)) }
	drawn := []int{random.IntN(len(corpus)), random.IntN(len(corpus)), random.IntN(len(corpus))}
	return corpus[slices.MaxFunc(drawn, byMerit)]
}

// mutate returns a mutant of an input, which may have operations of the workload other.
func (f *Fuzzer) mutate(random *rand.Rand, in work.Input, other string) (work.Input, bool) {
	g, seed := f.generator(in.Variant), f.parse(in.Text)
	if g == nil || seed == nil {
		return in, false
	}
	in.Text = g.Mutate(random, f.opsOf(in.Base), seed, f.parse(other)).String()
	return in, true
}

// mutateEntry returns a mutant of an entry of the corpus. One that has a base gets several in a row.
func (f *Fuzzer) mutateEntry(random *rand.Rand, corpus []Entry) (work.Input, bool) {
	if f.parent.uses == 0 || f.parent.Base == "" {
		f.parent = sharedDisk{Input: parentOf(random, corpus).Input, uses: usesOfLeft}
	}
	f.parent.uses--
	return f.mutate(random, f.parent.Input, parentOf(random, corpus).Text)
}

// A sharedDisk is a base that several workloads start from, since an executor then makes its image only once.
type sharedDisk struct {
	work.Input
	ops  []workload.Op // of the base
	uses int           // that are left
}

// How many workloads share a disk.
const (
	usesOfLeft = 6
	usesOfAged = 12
)

// longestBase bounds the operations that lead to the disk which an entry leaves.
const longestBase = 100

func (d *sharedDisk) giveUp(base string) {
	if d.Base == base {
		d.uses = 0
	}
}

// follow returns a workload for the disk that an entry of the corpus leaves: a fresh one, or a mutant of another entry.
// That brings together what few workloads have both of: a balance, say, and a disk with quotas.
func (f *Fuzzer) follow(random *rand.Rand, corpus []Entry) (work.Input, bool) {
	if f.left.uses == 0 {
		parent := parentOf(random, corpus)
		ops := f.opsOf(parent.Base)
		if ops != nil {
			ops = work.Unmounted(ops).Ops
		}
		ops = append(ops, workload.Sequential(f.opsOf(parent.Text))...)
		if len(ops) == 0 || len(ops) > longestBase || workload.Faulty(ops) || slices.ContainsFunc(ops, workload.Op.StartsAnew) {
			return work.Input{}, false
		}
		base := (&workload.Workload{Ops: ops}).String()
		f.left = sharedDisk{work.Input{Variant: parent.Variant, Base: base}, ops, usesOfLeft}
	}
	f.left.uses--
	if in := f.left.Input; random.IntN(2) == 0 {
		in.Text = parentOf(random, corpus).Text
		return f.mutate(random, in, "")
	}
	return f.onDisk(random, f.left, length(random))
}

// onAgedDisk returns a fresh workload for an aged disk. One in three is long.
func (f *Fuzzer) onAgedDisk(random *rand.Rand) (work.Input, bool) {
	if f.aged.uses == 0 {
		// Not the schedule's next, since a disk is worth many turns.
		v := f.variants.arms[random.IntN(len(f.variants.arms))].choice
		base := f.generator(v).Age(random)
		f.aged = sharedDisk{work.Input{Variant: v, Base: base}, f.opsOf(base), usesOfAged}
	}
	f.aged.uses--
	if random.IntN(3) == 0 {
		return f.onDisk(random, f.aged, longLength(random))
	}
	return f.onDisk(random, f.aged, length(random))
}

func (f *Fuzzer) onDisk(random *rand.Rand, disk sharedDisk, length int) (work.Input, bool) {
	in, g := disk.Input, f.generator(disk.Variant)
	if g != nil {
		in.Text = g.Generate(random, disk.ops, length).String()
	}
	return in, g != nil
}

// mutantsOfGroup is how often a group's minimal workload is mutated. Bugs cluster, but most mutants show the same one.
const mutantsOfGroup = 16

// firstNeighbour is the workload from which that is done. Many mutants show their group's bug under another title,
// and a young campaign needs its triage for other bugs.
const firstNeighbour = 1000

// neighbours hands out the minimal workloads of groups, each a number of times, the latest first.
type neighbours struct {
	seen    map[int]bool // by the group's ID
	waiting []work.Input
	given   int // of the last of those
}

// Learn implements Learner.
func (f *Fuzzer) Learn(groups []Group) {
	n := &f.neighbours
	for _, g := range groups {
		if g.Whole || g.Withdrawn || n.seen[g.ID] {
			continue
		}
		if n.seen == nil {
			n.seen = map[int]bool{}
		}
		in := work.Input{Variant: g.Variant(), Text: g.Workload}
		n.seen[g.ID], n.waiting, n.given = true, append(n.waiting, in), 0
	}
}

func (n *neighbours) any() bool { return len(n.waiting) > 0 }

func (n *neighbours) next() work.Input {
	last := len(n.waiting) - 1
	in := n.waiting[last]
	if n.given++; n.given == mutantsOfGroup {
		n.waiting, n.given = n.waiting[:last], 0
	}
	return in
}
