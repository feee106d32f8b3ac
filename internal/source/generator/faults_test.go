package generator_test

import (
	"math/rand/v2"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestFaultsGetTheirShare(t *testing.T) {
	const workloads = 400
	for _, c := range []struct {
		fs, only   string
		onlyNamed  bool
		fail, fill int // percent
	}{
		{"xfs", "", false, 6, 3},
		{"xfs", "", true, 0, 0},
		{"xfs", "-fail", false, 0, 3},
		{"xfs", "write rename", false, 0, 0},
		{"xfs", "write fail", true, 50, 0},
		{"ext2", "fail fill", false, 0, 0},
	} {
		g, _ := newGenerator(t, c.fs, c.only)
		random := rand.New(rand.NewPCG(1, 2))
		var plain []*workload.Workload
		for range 10 {
			plain = append(plain, g.Generate(random, nil, 12))
		}
		counts := map[workload.Verb]int{}
		for i := range workloads {
			for _, op := range g.WithFaults(random, plain[i%len(plain)], c.onlyNamed).Ops {
				counts[op.Verb]++
			}
		}
		for verb, percent := range map[workload.Verb]int{workload.Fail: c.fail, workload.Fill: c.fill} {
			if want := percent * workloads / 100; counts[verb] < want/3 || counts[verb] > 2*want {
				t.Errorf("%+v: %d workloads have %s, want about %d", c, counts[verb], verb, want)
			}
		}
	}
}

func TestMutantsOfFaultyWorkloadsKeepFaultsApart(t *testing.T) {
	g, _ := newGenerator(t, "xfs", "fail fill")
	random, kept := rand.New(rand.NewPCG(1, 2)), 0
	var last *workload.Workload
	for range 40 {
		w := g.WithFaults(random, g.Generate(random, nil, 12), true)
		mutant := g.Mutate(random, nil, w, last)
		if last = w; mutant.Has(workload.Fail) && mutant.Has(workload.Fill) {
			t.Fatalf("both are in:\n%s", mutant)
		}
		if workload.Faulty(mutant.Ops) {
			kept++
		}
	}
	if kept < 10 {
		t.Errorf("only %d mutants have a fault", kept)
	}
}
