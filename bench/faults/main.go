// Command faults screens random workloads that each fail a request or fill the disk, as a campaign does.
// It prints every finding that the full oracle upholds.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

type options struct {
	systems, ops, mount string
	seed, random        int
	tear                int64
}

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		var o options
		flag.StringVar(&o.systems, "fs", "ext4,btrfs,xfs,f2fs", "the file systems")
		flag.StringVar(&o.ops, "ops", "fail,fill", "as for powercut fuzz; with no fault named, none is added")
		flag.StringVar(&o.mount, "mount-opts", "", "added to every mount")
		flag.Int64Var(&o.tear, "tear", 0, "as for powercut run")
		flag.IntVar(&o.seed, "seed", 0, "the first seed")
		flag.IntVar(&o.random, "random", 50, "the number of workloads")
		flag.Parse()
		for fs := range strings.SplitSeq(o.systems, ",") {
			if err := o.measure(ctx, r, fs); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o options) measure(ctx context.Context, r *rig.Rig, fs string) error {
	spec, err := r.Specs.Get(fs)
	if err != nil {
		return err
	}
	setup, err := r.Open(ctx, fs, specs.Options{Mount: o.mount}, func(c *engine.Config) {
		c.Confirm, c.Model.Unit = 0, o.tear
	})
	if err != nil {
		return err
	}
	defer setup.Close()
	g, err := generator.New(spec, setup.Target.Profile, strings.Split(o.ops, ","))
	if err != nil {
		return err
	}
	counts, experience := map[string]int{}, new(screen.Experience)
	for seed := o.seed; seed < o.seed+o.random; seed++ {
		result, err := try(ctx, setup, generate(g, seed), experience)
		if err != nil && !usage.Is(err) {
			return err
		}
		if err != nil {
			fmt.Println(err)
			counts["refused"]++
			continue
		}
		tally(counts, result)
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("== %s %5d  %s\n", fs, counts[what], what)
	}
	return nil
}

// generate draws until the workload has a fault, if the generator adds any.
func generate(g *generator.Generator, seed int) (w *workload.Workload) {
	const draws = 10
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for range draws {
		if w = g.WithFaults(random, g.Generate(random, nil, 8+seed%12), true); workload.Faulty(w.Ops) {
			break
		}
	}
	w.Name = fmt.Sprint("seed-", seed)
	return w
}

func try(ctx context.Context, s *engine.Setup, w *workload.Workload, e *screen.Experience) (*engine.Result, error) {
	result, err := engine.Screen(ctx, s.Pool, s.Target, w, s.Effort, e)
	if err != nil || len(result.Findings) == 0 {
		return result, err
	}
	return engine.Verify(ctx, s.Pool, s.Target, result, s.Effort)
}

func tally(counts map[string]int, r *engine.Result) {
	counts["ran"]++
	if r.Recording != nil && len(r.Recording.Failures) > 0 {
		counts["had a request fail"]++
	}
	if r.Recording != nil && r.Recording.RanOutOfSpace() {
		counts["ran out of space"]++
	}
	for _, f := range r.Findings {
		counts[fmt.Sprint(f.Level, ": ", f.Title())]++
	}
	if len(r.Findings) == 0 {
		return
	}
	fmt.Print(report.Text(r, nil))
	for i, op := range r.Workload.Ops {
		op.MayFail = r.Recording != nil && !r.Recording.Succeeded(i)
		fmt.Printf("%4d  %.100s\n", op.Line, op)
	}
}
