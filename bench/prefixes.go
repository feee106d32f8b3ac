package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/specs"
)

// prefixes runs the same mutants with and without the cache of valid states, as a campaign has them: several of
// each parent in a row.
func (b bench) prefixes(ctx context.Context) error {
	const parents, mutants, length = 4, 4, 16
	heading(fmt.Sprintf("%d workloads of %d operations, and %d mutants of each, with `--budget 4` on one job:", parents, length, mutants),
		"file system", "without the prefix cache", "with it", "operations spared", "speed-up", "same findings")
	for _, fs := range b.systems {
		spec, err := b.Specs.Get(fs)
		if err != nil {
			return err
		}
		profile, err := spec.Profile(specs.Options{})
		if err != nil {
			return err
		}
		g, err := generator.New(spec, profile, nil)
		if err != nil {
			return err
		}
		var items []engine.Item
		random := rand.New(rand.NewPCG(0, 0))
		for range parents {
			parent := g.Generate(random, nil, length)
			items = append(items, engine.Item{Workload: parent})
			for range mutants {
				items = append(items, engine.Item{Workload: g.Mutate(random, nil, parent, nil)})
			}
		}
		var runs [2]sample
		for i, source := range []history.Source{history.Rerun{}, history.NewPrefixes(96 << 20)} {
			if runs[i], err = b.measure(ctx, fs, items,
				func(c *engine.Config) { c.Budget, c.Confirm, c.Histories = 4, 0, source }); err != nil {
				return err
			}
		}
		all, spared := 0, 0
		for _, r := range runs[1].results {
			all, spared = all+len(r.Workload.Ops), spared+r.Resumed
		}
		fmt.Printf("| %s | %.1f s | %.1f s | %d%% | %.2f | %t |\n", fs, runs[0].took.Seconds(), runs[1].took.Seconds(),
			100*spared/all,
			ratio(runs[0].took, runs[1].took), fmt.Sprint(runs[0].titles()) == fmt.Sprint(runs[1].titles()))
	}
	return nil
}
