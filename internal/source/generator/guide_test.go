package generator_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/workload"
)

// waitFor returns how many workloads g takes to generate all but two of its operations. The rarest take very long.
func waitFor(t *testing.T, g *generator.Generator, ioctls workload.Ioctls, seed int) (workloads int) {
	t.Helper()
	missing, random := g.Names(), seeded(seed)
	for ; len(missing) > 2; workloads++ {
		w := g.Generate(random, nil, 20)
		checkShape(t, w, ioctls)
		if len(w.Ops) != 20 {
			t.Fatalf("want 20 operations:\n%s", w)
		}
		for _, op := range w.Ops {
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == g.Name(op) })
		}
	}
	return workloads
}

func TestAGuideGivesEachOperationItsTurnSooner(t *testing.T) {
	needsManySeeds(t)
	var guided, unguided int
	for seed, fs := range systems() {
		g, ioctls := newGenerator(t, fs, "")
		guided += waitFor(t, g.Guided(new(generator.Guide)), ioctls, seed)
		unguided += waitFor(t, g, ioctls, seed)
	}
	if t.Logf("%d workloads with a guide, %d without", guided, unguided); 3*guided > 2*unguided {
		t.Error("want a third fewer")
	}
}

func TestAGuideLeavesAKnownBugButNotItsVerbs(t *testing.T) {
	needsManySeeds(t)
	// The bug: a file is truncated and then renamed.
	shows := func(ops []workload.Op) bool {
		for i, op := range ops[1:] {
			if op.Verb == workload.Rename && ops[i].Verb == workload.Truncate && ops[i].Path == op.Path {
				return true
			}
		}
		return false
	}
	campaign := func(told bool) (shown, renames, truncations int) {
		g, _ := newGenerator(t, "ext4", "truncate rename write link unlink fsync")
		g, random := g.Guided(new(generator.Guide)), seeded(1)
		for range 400 {
			ops := g.Generate(random, nil, 12).Ops
			renames += countVerb(ops, workload.Rename)
			truncations += countVerb(ops, workload.Truncate)
			if !shows(ops) {
				continue
			}
			if shown++; told {
				g.Avoid(nil, ops)
			}
		}
		return shown, renames, truncations
	}
	before, renames, truncations := campaign(false)
	after, renamesLeft, truncationsLeft := campaign(true)
	t.Logf("the bug: %d to %d; renames: %d to %d; truncations: %d to %d",
		before, after, renames, renamesLeft, truncations, truncationsLeft)
	if 2*after > before || 2*renamesLeft < renames || 2*truncationsLeft < truncations {
		t.Error("want the bug halved, but neither verb")
	}
}

func countVerb(ops []workload.Op, verb workload.Verb) int {
	return len(slices.DeleteFunc(slices.Clone(ops), func(op workload.Op) bool { return op.Verb != verb }))
}
