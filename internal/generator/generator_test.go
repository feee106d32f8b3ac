package generator_test

import (
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/generator"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func load(t *testing.T, fs string) (*specs.Spec, *specs.Profile) {
	t.Helper()
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get(fs)
	if err != nil {
		t.Fatal(err)
	}
	profile, err := spec.Profile(specs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return spec, profile
}

func newGenerator(t *testing.T, fs, only string) (*generator.Generator, workload.Ioctls) {
	t.Helper()
	spec, profile := load(t, fs)
	g, err := generator.New(spec, profile, strings.Fields(only))
	if err != nil {
		t.Fatal(err)
	}
	return g, spec.Ioctls()
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func systems() []string { return []string{"btrfs", "ext4", "f2fs", "xfs"} }

func checkShape(t *testing.T, w *workload.Workload, ioctls workload.Ioctls) {
	t.Helper()
	if parsed, err := workload.Parse(w.Name, []byte(w.String()), ioctls); err != nil || !reflect.DeepEqual(w, parsed) {
		t.Fatalf("does not round-trip: %v\n%s", err, w)
	}
	if !persists(w.Ops[len(w.Ops)-1]) || slices.ContainsFunc(w.Ops, func(op workload.Op) bool { return !op.MayFail }) {
		t.Fatalf("want ? on every line, and persistence at the end:\n%s", w)
	}
}

func TestGeneratesAllItsNamesAndNoOthers(t *testing.T) {
	for _, fs := range systems() {
		g, ioctls := newGenerator(t, fs, "")
		seen := map[string]bool{}
		for seed := range 1000 {
			length := 1 + seed%30
			w := g.Generate(seeded(seed), nil, length)
			checkShape(t, w, ioctls)
			if len(w.Ops) != length || seed < 100 && w.String() != g.Generate(seeded(seed), nil, length).String() {
				t.Fatalf("%s, seed %d: want the same %d operations each time:\n%s", fs, seed, length, w)
			}
			for _, op := range w.Ops {
				seen[g.Name(op)] = true
			}
		}
		missing := slices.DeleteFunc(g.Names(), func(name string) bool { return seen[name] })
		if len(missing) > 0 || len(seen) != len(g.Names()) {
			t.Errorf("%s: never generated %v; generated %v", fs, missing, seen)
		}
	}
}

func TestAnyWorkloadCanBeASeedOrABase(t *testing.T) {
	files, err := filepath.Glob("../../workloads/*.pcw")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	g, ioctls := newGenerator(t, "btrfs", "")
	var seeds []*workload.Workload
	for _, text := range []string{
		"sync", "repeat 5000 creat f%d", "freeze\nfsync .", "? rmdir .\n? rename . a\n? exchange . .", "write a 0 200m",
		"write a 0x7ffffffffffffff0 15\nrepeat 3 append a 1m\nfalloc a insert 0 0x7000000000000000",
		"subvol \"a b\"\nwrite \"a b/#\" 0 1\nwrite ./@x 0 1\nsnapshot \"a b\" ./@s", "? open @h no/such\n? fsync @h",
		"mkdir " + strings.Repeat("d", 255),
	} {
		w, err := workload.Parse("odd.pcw", []byte(text), ioctls)
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, w, w, w)
	}
	for _, file := range files {
		// Those that do not parse are for other file systems.
		if w, err := workload.ReadFile(file, ioctls); err == nil {
			seeds = append(seeds, w)
		}
	}
	for i, seed := range seeds {
		random, before := seeded(i), seed.String()
		for range 10 {
			w := g.Mutate(random, nil, seed, seeds[random.IntN(len(seeds))])
			checkShape(t, w, ioctls)
			if len(w.Ops) > 40 || plain(w) == plain(seed) || seed.String() != before {
				t.Fatalf("%s: the seed changed, or the mutant is too long or the same:\n%s", seed.Name, w)
			}
		}
		checkShape(t, g.Generate(random, seed.Ops, 10), ioctls)
	}
}

func plain(w *workload.Workload) string { return strings.ReplaceAll(w.String(), "? ", "") }
