package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// A share counts operations that ran, and those of them that succeeded.
type share struct{ succeeded, ran int }

func (s share) and(succeeded bool) share {
	if s.ran++; succeeded {
		s.succeeded++
	}
	return s
}

func (s share) String() string {
	return fmt.Sprintf("%d of %d (%.1f%%)", s.succeeded, s.ran, 100*float64(s.succeeded)/float64(s.ran))
}

// success prints how many of a campaign's operations succeed. Each seed gives
// a workload of 20 operations and a mutant of it, which run with no crash.
func success(ctx context.Context, r *rig.Rig, o options, fs string) error {
	spec, err := r.Specs.Get(fs)
	if err != nil {
		return err
	}
	asked := specs.Options{Mkfs: o.mkfs, Mount: o.mount}
	profile, err := spec.Profile(asked)
	if err != nil {
		return err
	}
	g, err := generator.New(spec, profile, strings.FieldsFunc(o.ops, func(r rune) bool { return r == ',' }))
	if err != nil {
		return err
	}
	setup, err := r.Open(ctx, fs, asked, func(c *engine.Config) { c.Jobs = 1 })
	if err != nil {
		return err
	}
	defer setup.Close()

	byOrigin, byName := map[string]share{}, map[string]share{}
	run := func(origin string, seed int, w *workload.Workload) error {
		w.Name = fmt.Sprint(origin, "-", seed)
		errnos, err := record.Errnos(ctx, setup.Pool, setup.Target, w)
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", fs, err, w)
		}
		for i, errno := range errnos {
			op := &w.Ops[i]
			if op.MayFail = errno != 0; op.MayFail {
				fmt.Printf("%s, %s, %s: %.150s\n", fs, w.Name, unix.ErrnoName(errno), op)
			}
			byOrigin[origin], byName[g.Name(*op)] = byOrigin[origin].and(errno == 0), byName[g.Name(*op)].and(errno == 0)
		}
		return nil
	}
	var previous *workload.Workload
	for seed := o.seed; seed < o.seed+o.random; seed++ {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		w := g.Generate(random, nil, 20)
		if err := run("generated", seed, w); err != nil {
			return err
		}
		if err := run("mutants", seed, g.Mutate(random, nil, w, previous)); err != nil {
			return err
		}
		previous = w
	}
	fmt.Printf("== %s: generated %v, mutants %v\n", fs, byOrigin["generated"], byOrigin["mutants"])
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if s := byName[name]; s.succeeded < s.ran {
			fmt.Printf("==   %s %v\n", name, s)
		}
	}
	fmt.Println("==   never generated:",
		slices.DeleteFunc(g.Names(), func(name string) bool { return byName[name].ran > 0 }))
	return nil
}
