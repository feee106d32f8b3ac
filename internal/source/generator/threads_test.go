package generator_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestThreadedWorkloadsAndTheirMutants(t *testing.T) {
	const seeds = 40
	g, _ := newGenerator(t, "btrfs", "")
	var threaded, held, mutants int
	for seed := range seeds {
		random := seeded(seed)
		w := g.Threaded(random, g.Generate(random, nil, 14))
		if w.Threaded() {
			threaded++
		}
		if slices.ContainsFunc(w.Ops, func(op workload.Op) bool { return op.Verb == workload.Hold }) {
			held++
		}
		if g.Mutate(random, nil, w, w).Threaded() {
			mutants++
		}
	}
	if threaded < seeds*9/10 || held < seeds/2 || mutants < seeds/4 {
		t.Errorf("of %d, %d have threads, %d a hold, and %d mutants keep a window", seeds, threaded, held, mutants)
	}
}

func TestTheListChoosesThreads(t *testing.T) {
	for only, want := range map[string]bool{"": true, "-ioctl": true, "threads": true, "-threads": false,
		"rename": false, "rename Threads": true} {
		g, _ := newGenerator(t, "btrfs", only)
		if g.MakesThreads() != want {
			t.Errorf("with %q it is %t", only, !want)
		}
		random := seeded(1)
		for _, op := range workload.Sequential(g.Threaded(random, g.Generate(random, nil, 14)).Ops) {
			if !slices.Contains(g.Names(), g.Name(op)) {
				t.Errorf("with %q there is %s", only, op)
			}
		}
	}
}
