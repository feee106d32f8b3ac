package generator_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestShareOfCrashLinesAndOptions(t *testing.T) {
	const seeds = 200
	crashes := func(op workload.Op) bool { return op.Verb == workload.Crash }
	hasOptions := func(op workload.Op) bool { return op.Options != "" }
	for only, want := range map[string]struct{ leastCrashes, mostCrashes, leastOptions, mostOptions int }{
		"":                             {10, 35, 4, 25},
		"crash write rename":           {seeds * 9 / 10, seeds, 0, 0},
		"-crash -remount -reconfigure": {},
	} {
		g, ioctls := newGenerator(t, "ext4", only)
		crashing, switching := 0, 0
		for seed := range seeds {
			w := g.Generate(seeded(seed), nil, 14)
			checkShape(t, w, ioctls)
			if slices.ContainsFunc(w.Ops, crashes) {
				crashing++
			}
			if slices.ContainsFunc(w.Ops, hasOptions) {
				switching++
			}
		}
		if crashing < want.leastCrashes || crashing > want.mostCrashes || switching < want.leastOptions || switching > want.mostOptions {
			t.Errorf("with %q, %d crash and %d change options; want %+v", only, crashing, switching, want)
		}
	}
}
