package campaign

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// Fuzzing says how workloads are made.
type Fuzzing struct {
	Spec   *specs.Spec
	Recipe report.Recipe
	Only   []string // as generator.New takes it
	Seed   uint64
	// Seeds run first.
	Seeds []Seed
	// Vary tries the options that the spec lists. Feedback mutates what covered something new.
	Vary, Feedback bool
}

// Seed is one of the user's workloads, and the options that it asks for.
type Seed struct {
	*workload.Workload
	Variant work.Variant
}

// A Fuzzer is the Source that generates and mutates workloads.
// The workload for a number depends only on the seed and the outcomes so far.
type Fuzzer struct {
	Fuzzing
	variants   []work.Variant // the first is the user's options alone
	generators map[work.Variant]*generator.Generator
	// The new coverage that each kind of workload has lately brought.
	fresh, descended float64
}

const (
	// burst is how many workloads in a row come from one choice. They share a variant and a
	// parent, and so the cached valid states of its prefixes and the checker's remembered answers.
	burst = 4

	// The share of bursts that descend from the corpus lies between these.
	leastDescended, mostDescended = 0.25, 0.75
	// onDiskShare is the share of those that start from an entry's disk. A fresh workload mostly uses one
	// feature, so this is how features are combined: a balance on a disk with quotas and snapshots, say.
	onDiskShare = 0.6
	// memory is about how many workloads of a kind its yield is averaged over.
	memory = 20

	shortest, longest = 6, 24
	longestBase       = 80
)

// NewFuzzer checks the list of operations.
func NewFuzzer(config Fuzzing) (*Fuzzer, error) {
	f := &Fuzzer{Fuzzing: config, generators: map[work.Variant]*generator.Generator{}}
	variants := []work.Variant{{}}
	for _, o := range config.Spec.Generation().Variants {
		if config.Vary && (o.Mkfs == "" || config.Recipe.Image == "") {
			variants = append(variants, work.Variant{Mkfs: o.Mkfs, Mount: o.Mount})
		}
	}
	var first error
	for _, v := range variants {
		profile, err := config.Spec.Profile(v.Options(config.Recipe))
		if err != nil {
			return nil, err
		}
		// The operations that a user asks for may be those of one variant.
		if g, err := generator.New(config.Spec, profile, config.Only); err == nil {
			f.variants, f.generators[v] = append(f.variants, v), g
		} else if first == nil {
			first = err
		}
	}
	if len(f.variants) == 0 {
		return nil, fmt.Errorf("--ops: %w", first)
	}
	// A seed's options pass to its descendants, but not to fresh workloads.
	for _, seed := range config.Seeds {
		if f.generators[seed.Variant] != nil {
			continue
		}
		profile, err := config.Spec.Profile(seed.Variant.Options(config.Recipe))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", seed.Name, err)
		}
		if g, err := generator.New(config.Spec, profile, config.Only); err == nil {
			f.generators[seed.Variant] = g
		}
	}
	return f, nil
}

// Plan implements Source.
func (f *Fuzzer) Plan(number int64, corpus []Entry) (Plan, bool) {
	plan := Plan{Job: work.Job{Task: work.Screen, Name: fmt.Sprintf("workload-%d.pcw", number)}}
	if len(f.Seeds) > 0 {
		seed := f.Seeds[0]
		f.Seeds = f.Seeds[1:]
		plan.Seed, plan.Job.Name = true, seed.Name
		plan.Job.Input = work.Input{Variant: seed.Variant, Text: seed.String()}
		return plan, true
	}
	shared := rand.New(rand.NewPCG(f.Seed, 1<<63|uint64(number/burst)))
	random := rand.New(rand.NewPCG(f.Seed, uint64(number)))
	draw, onDisk := shared.Float64(), shared.Float64() < onDiskShare
	if f.Feedback && draw < f.share() && len(corpus) > 0 {
		in, ok := f.descend(random, parentOf(shared, corpus), parentOf(random, corpus), onDisk)
		if ok {
			plan.Job.Input, plan.Descends = in, true
			return plan, true
		}
	}
	// The user's own options get a third of the time.
	v := f.variants[0]
	if shared.IntN(3) > 0 {
		v = f.variants[shared.IntN(len(f.variants))]
	}
	plan.Job.Input = work.Input{Variant: v, Text: f.generators[v].Generate(random, nil, length(random)).String()}
	return plan, true
}

// length makes short workloads the likelier, since they cost less.
func length(random *rand.Rand) int {
	return shortest + min(random.IntN(longest-shortest+1), random.IntN(longest-shortest+1))
}

// share returns the part of the workloads that descend from the corpus. It follows how much new coverage each
// kind has lately brought. Early on, fresh workloads bring much more. When neither brings any, it is a half.
func (f *Fuzzer) share() float64 {
	const trickle = 0.05
	fresh, descended := f.fresh+trickle, f.descended+trickle
	return min(max(descended*descended/(descended*descended+fresh*fresh), leastDescended), mostDescended)
}

// parentOf favours the entries that brought many points, and the later ones, whose points were the harder to reach.
// It draws indexes up to maxCorpus until one exists, so an entry added during a burst seldom changes the choice.
func parentOf(random *rand.Rand, corpus []Entry) Entry {
	draw := func() int {
		for {
			if i := random.IntN(max(maxCorpus, len(corpus))); i < len(corpus) {
				return i
			}
		}
	}
	merit := func(i int) float64 { return float64(i+1) * math.Sqrt(float64(corpus[i].Points+1)) }
	byMerit := func(a, b int) int { return cmp.Compare(merit(a), merit(b)) }
	return corpus[slices.MaxFunc([]int{draw(), draw(), draw()}, byMerit)]
}

// descend mutates parent, or makes it the base image of a new workload or of a mutant of other.
// It fails if the spec no longer allows the entry.
func (f *Fuzzer) descend(random *rand.Rand, parent, other Entry, onDisk bool) (work.Input, bool) {
	parse := func(text string) *workload.Workload {
		w, _ := workload.Parse("", []byte(text), f.Spec.Ioctls()) // nil for no text
		return w
	}
	in, g, seed := parent.Input, f.generators[parent.Variant], parse(parent.Text)
	if g == nil || seed == nil {
		return in, false
	}
	var base []workload.Op
	if w := parse(in.Base); w != nil {
		base = w.Ops
	}
	if !onDisk || len(base)+len(seed.Ops) > longestBase {
		in.Text = g.Mutate(random, base, seed, parse(other.Text)).String()
		return in, true
	}
	if base != nil {
		base = work.Unmounted(base).Ops
	}
	base = append(base, seed.Ops...)
	in.Base = (&workload.Workload{Ops: base}).String()
	if lent := parse(other.Text); lent != nil && random.IntN(2) == 0 {
		in.Text = g.Mutate(random, base, lent, nil).String()
	} else {
		in.Text = g.Generate(random, base, length(random)).String()
	}
	return in, true
}

// Done notes the yield, and gives up a variant that does not work.
func (f *Fuzzer) Done(p Plan, o work.Outcome) error {
	yield := &f.fresh
	if p.Descends {
		yield = &f.descended
	}
	// The square root keeps one lucky workload from outweighing many.
	*yield += (math.Sqrt(float64(len(o.Hits))) - *yield) / memory
	if o.Trouble != work.Unusable {
		return nil
	}
	delete(f.generators, p.Job.Variant)
	f.variants = slices.DeleteFunc(f.variants, func(v work.Variant) bool { return v == p.Job.Variant })
	if len(f.variants) == 0 {
		return usage.Errorf("no options are left under which the operations can run: %s", o.Error)
	}
	return nil
}
