package recrash

import (
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"slices"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// Cut is the power failure at a crash line.
type Cut struct {
	Index int // of the crash line
	// Recording is that of the part before, up to the line. State is one of its crash states.
	Recording *record.Recording
	State     statex.State
	// Tree is what a recovery of the state has shown.
	Tree *tree.Tree
	// Repaired has the blocks that were written by the programs which a recovery runs before it mounts.
	Repaired map[int64][]byte

	judge *judge
}

// Plain says whether the power fails between two calls, with every completed write on the disk.
func (c Cut) Plain() bool {
	return c.State.Position() == len(c.Recording.Log) && len(c.State.Lost()) == 0
}

// Changed lists the blocks in which the disk after some cuts, and then some more blocks, may differ from the base.
func Changed(cuts []Cut, more []int64) []int64 {
	blocks := slices.Clone(more)
	for _, c := range cuts {
		blocks = slices.AppendSeq(append(blocks, c.State.Changed()...), maps.Keys(c.Repaired))
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

// Candidates are the crash states from which a workload may go on at a crash line. No two have the same bytes.
type Candidates struct {
	// Essential has the cut at the line with all unflushed writes on the disk, and with none.
	Essential []statex.State
	// Others are cut at the line, or before a flush of the operation before it, and lack at most one write.
	Others []statex.State
}

// findCandidates takes a recording that ends at a crash line, and the limit on lost writes.
func findCandidates(space *statex.Space, r *record.Recording, lose int) (c Candidates) {
	seen := map[[sha256.Size]byte]bool{}
	offer := func(to *[]statex.State, state statex.State) {
		if key := state.Key(); !seen[key] {
			seen[key], *to = true, append(*to, state)
		}
	}
	line := len(r.Log)
	lost := space.Unflushed(line)
	if lose != statex.AnyLoss {
		lost = lost[max(len(lost)-lose, 0):]
	}
	offer(&c.Essential, space.InOrder(line))
	offer(&c.Essential, space.Losing(line, func(entry int) bool { return len(lost) > 0 && entry >= lost[0] }))
	for pos := line; pos > r.Spans[len(r.Spans)-1].Start; pos-- {
		if r.NextFlush(pos) != pos {
			continue
		}
		offer(&c.Others, space.InOrder(pos))
		unflushed := space.Unflushed(pos)
		for _, one := range spread(unflushed, mostLosses(lose)) {
			offer(&c.Others, space.Losing(pos, func(entry int) bool { return entry == one }))
		}
	}
	return c
}

// mostLosses bounds the writes of one flush that are each lost in a candidate, since each costs a digest of the disk.
func mostLosses(lose int) int {
	if lose == 0 {
		return 0
	}
	return 64
}

// take returns the essential states, and up to n of the others.
func (c Candidates) take(n int) []statex.State {
	return slices.Concat(c.Essential, spread(c.Others, n))
}

// spread returns up to n of some items, evenly spaced.
func spread[T any](items []T, n int) (some []T) {
	n = min(n, len(items))
	for i := range n {
		some = append(some, items[(2*i+1)*len(items)/(2*n)])
	}
	return some
}

// choice is the cuts from which a workload goes on at one crash line, after one run of the part before.
type choice struct {
	// Exploration has the findings of the states that were chosen.
	explore.Exploration
	Cuts []Cut
	// Candidates counts the states that could have been chosen. Damaged counts the chosen ones that have a finding.
	// The workload does not go on from those, since it would only show that finding again in other words.
	Candidates, Damaged int
}

// chooseCuts recovers and judges the states that take picks, with all steps if full is set.
// s is the last of subjects, of a part that is not the last.
func chooseCuts(ctx context.Context, guests *driver.Guests, s explore.Subject, effort explore.Effort, full bool,
	take func(Candidates) []statex.State) (c choice, err error) {
	grave := func(f verifier.Finding) bool { return f.Level != specs.Advisory }
	c.Exploration, err = explore.Pick(ctx, guests, s, effort, func(p *explore.Picker) error {
		candidates := findCandidates(p.Space, s.Recording, effort.Lose)
		c.Candidates = len(candidates.Essential) + len(candidates.Others)
		for _, state := range take(candidates) {
			r, _, err := p.Recover(ctx, state, full)
			if err != nil {
				return err
			}
			if p.Judge(r, state); p.Stopped() {
				return nil
			}
			// The picker has had any error of these two.
			findings, _ := s.Judge.Judge(r, state)
			views, _ := r.ViewsOf(state)
			if len(views) == 0 || slices.ContainsFunc(findings, grave) {
				c.Damaged++
				continue
			}
			c.Cuts = append(c.Cuts, Cut{Index: len(s.Recording.Spans), Recording: s.Recording, State: state,
				Tree: views[0].Tree, judge: s.Judge.(*judge)})
		}
		return nil
	})
	return c, err
}

// next returns the part that follows p after a cut of chooseCuts.
func (p *Part) next(ctx context.Context, guests *driver.Guests, cut Cut) (*Part, error) {
	last := p.periods[len(p.periods)-1]
	t := last.target.Under(last.options)
	disk := statex.Overlay{Below: cut.State}
	if programs := t.Plan.BeforeMount(); len(programs) > 0 {
		err := guests.Lender(t.Profile, pool.Reused)(ctx, func(g *driver.Guest) error {
			g.Load(cut.State)
			for _, program := range programs {
				// chooseCuts has seen the program accept this state.
				if _, _, err := g.RunAt(ctx, program, t.Clock()+untilRepair); err != nil {
					return err
				}
			}
			disk = g.After(g.Writes())
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	cut.Repaired = disk.Blocks
	t = t.AfterCrash(io.NewSectionReader(disk, 0, cut.State.Size()), p.undefined())
	return newPart(t, p.whole, append(slices.Clip(p.Cuts), cut)), nil
}

// untilRepair, in seconds, puts a repair between the clocks of two parts.
const untilRepair = 30 * 60
