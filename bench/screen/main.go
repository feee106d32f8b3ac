// Command screen gives the same workloads to the screen and to the deep check, and says what the screen misses
// and what each costs. The random workloads come first, so the screen meets the folder's as it would late in a campaign.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

type options struct {
	systems, folder string
	seed, random    int
	deep, verbose   bool
}

// campaignBudget is the default of fuzz.
const campaignBudget = 4

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		var o options
		flag.StringVar(&o.systems, "fs", "btrfs,ext4,xfs,f2fs", "the file systems")
		flag.StringVar(&o.folder, "folder", "workloads/found", "the folder of workloads, or none")
		flag.IntVar(&o.seed, "seed", 0, "the first seed")
		flag.IntVar(&o.random, "random", 500, "the number of random workloads for each file system")
		flag.BoolVar(&o.deep, "deep", true, "run the deep check; without it, only the screen's cost is measured")
		flag.BoolVar(&o.verbose, "v", false, "print each workload that has a suspect or a finding")
		flag.Parse()
		for fs := range strings.SplitSeq(o.systems, ",") {
			if err := o.compare(ctx, r, fs); err != nil {
				return fmt.Errorf("%s: %w", fs, err)
			}
		}
		return nil
	})
}

// A sample is a workload with the options that it runs under.
type sample struct {
	*workload.Workload
	specs.Options
}

// A comparison is that of one file system.
type comparison struct {
	options
	*engine.Setup
	spec       *specs.Spec
	targets    map[specs.Options]*target.Target
	experience screen.Experience
}

func (o options) compare(ctx context.Context, r *rig.Rig, fs string) error {
	spec, err := r.Specs.Get(fs)
	if err != nil {
		return err
	}
	setup, err := r.Open(ctx, fs, specs.Options{}, func(c *engine.Config) {
		c.Budget, c.Confirm, c.Cover, c.Histories = campaignBudget, 0, true, history.Rerun{}
	})
	if err != nil {
		return err
	}
	defer setup.Close()
	c := &comparison{options: o, Setup: setup, spec: spec, targets: map[specs.Options]*target.Target{}}
	defer func() {
		for _, t := range c.targets {
			t.Close()
		}
	}()
	random, err := randomSamples(spec, o.seed, o.random)
	if err != nil {
		return err
	}
	if err := c.run(ctx, fs+", random", random); err != nil || o.folder == "" {
		return err
	}
	listed, err := listedSamples(fs, spec, o.folder)
	if err != nil {
		return err
	}
	return c.run(ctx, fs+", "+o.folder, listed)
}

// randomSamples returns workloads of 6 to 24 operations, of which two thirds have one of the spec's variants.
func randomSamples(spec *specs.Spec, first, count int) (samples []sample, err error) {
	variants := append([]specs.Options{{}}, spec.Generation().Variants...)
	for seed := first; seed < first+count; seed++ {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var s sample
		if random.IntN(3) > 0 {
			s.Options = variants[random.IntN(len(variants))]
		}
		profile, err := spec.Profile(s.Options)
		if err != nil {
			return nil, err
		}
		g, err := generator.New(spec, profile, nil)
		if err != nil {
			return nil, err
		}
		s.Workload = g.Generate(random, nil, 6+min(random.IntN(19), random.IntN(19)))
		s.Name = fmt.Sprint("seed-", seed)
		samples = append(samples, s)
	}
	return samples, nil
}

// listedSamples returns the workloads of a folder whose headers name a file system.
func listedSamples(fs string, spec *specs.Spec, folder string) (samples []sample, err error) {
	for _, it := range engine.List([]string{folder}) {
		if it.Err == nil && !slices.Contains(it.Header.FS, fs) {
			continue
		}
		if it = it.Read(spec.Ioctls()); it.Err != nil {
			return nil, it.Err
		}
		samples = append(samples, sample{it.Workload, spec.OptionsFrom(it.Header)})
	}
	return samples, nil
}

func (c *comparison) targetFor(ctx context.Context, o specs.Options) (*target.Target, error) {
	if c.targets[o] != nil {
		return c.targets[o], nil
	}
	profile, err := c.spec.Profile(o)
	if err != nil {
		return nil, err
	}
	t, err := c.Target.Vary(ctx, c.Pool, profile)
	if err == nil {
		c.targets[o] = t
	}
	return t, err
}

func (c *comparison) run(ctx context.Context, name string, samples []sample) error {
	var total tally
	for _, s := range samples {
		if err := c.try(ctx, s, &total); usage.Is(err) {
			fmt.Printf("%s: no verdict: %v\n", s.Name, err)
			total.refused++
		} else if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	fmt.Printf("== %s: %v\n", name, total)
	return nil
}

// try does not tell the screen what it has missed, as a campaign does for its sample.
func (c *comparison) try(ctx context.Context, s sample, total *tally) error {
	t, err := c.targetFor(ctx, s.Options)
	if err != nil {
		return err
	}
	screened, err := measure(func() (*engine.Result, error) {
		return engine.Screen(ctx, c.Pool, t, s.Workload, c.Effort, &c.experience)
	})
	deep := measured{Result: &engine.Result{}}
	if err == nil && c.deep {
		deep, err = measure(func() (*engine.Result, error) { return engine.Run(ctx, c.Pool, t, s.Workload, c.Effort) })
	}
	if err != nil {
		return err
	}
	total.add(screened, deep)
	missed := deep.flagged() && !screened.flagged()
	if missed || c.verbose && screened.flagged() {
		fmt.Printf("%s %v\n  screen: %s\n  deep:   %s\n", s.Name, s.Options, screened.findings(), deep.findings())
	}
	if missed && c.verbose {
		fmt.Print(s.Workload)
	}
	return nil
}
