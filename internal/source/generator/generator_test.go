package generator_test

import (
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/source/generator"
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

// scaled returns a tenth of a count under -short.
func scaled(count int) int {
	if testing.Short() {
		return max(count/10, 1)
	}
	return count
}

// needsManySeeds skips, under -short, a test that asserts a rate.
func needsManySeeds(t *testing.T) {
	if testing.Short() {
		t.Skip("a rate needs many seeds")
	}
}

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
		for seed := range scaled(1000) {
			length := 1 + seed%30
			w := g.Generate(seeded(seed), nil, length)
			checkShape(t, w, ioctls)
			if len(w.Ops) != length || seed < scaled(100) && w.String() != g.Generate(seeded(seed), nil, length).String() {
				t.Fatalf("%s, seed %d: want the same %d operations each time:\n%s", fs, seed, length, w)
			}
			for _, op := range w.Ops {
				seen[g.Name(op)] = true
			}
		}
		missing := slices.DeleteFunc(g.Names(), func(name string) bool { return seen[name] })
		// The rarest names need all the seeds.
		if len(missing) > 0 && !testing.Short() || len(seen)+len(missing) != len(g.Names()) {
			t.Errorf("%s: never generated %v; generated %v", fs, missing, seen)
		}
	}
}

func TestAnyWorkloadCanBeASeedOrABase(t *testing.T) {
	files, err := filepath.Glob("../../../workloads/*.pcw")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	g, ioctls := newGenerator(t, "btrfs", "")
	var seeds []*workload.Workload
	for _, text := range []string{
		"sync", "repeat 5000 creat f%d", "freeze\nfsync .", "? rmdir .\n? rename . a\n? exchange . .", "write a 0 200m",
		"write a 0x7ffffffffffffff0 15\nrepeat 3 append a 1m\n? falloc a insert 0 0x7000000000000000",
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
		for range scaled(10) {
			w := g.Mutate(random, nil, seed, seeds[random.IntN(len(seeds))])
			checkShape(t, w, ioctls)
			if len(w.Ops) > 50 || plain(w) == plain(seed) || seed.String() != before {
				t.Fatalf("%s: the seed changed, or the mutant is too long or the same:\n%s", seed.Name, w)
			}
		}
		checkShape(t, g.Generate(random, seed.Ops, 10), ioctls)
	}
}

func plain(w *workload.Workload) string { return strings.ReplaceAll(w.String(), "? ", "") }

// evolve returns generated workloads, each followed by a line of its descendants.
func evolve(g *generator.Generator, lines, generations int) (all []*workload.Workload) {
	for seed := range lines {
		random := seeded(seed)
		all = append(all, g.Generate(random, nil, 6+seed%15))
		for range generations {
			all = append(all, g.Mutate(random, nil, all[len(all)-1], all[random.IntN(len(all))]))
		}
	}
	return all
}

func TestSomeWorkloadsHaveManyIoctls(t *testing.T) {
	needsManySeeds(t)
	for _, fs := range systems() {
		g, _ := newGenerator(t, fs, "")
		var ops, ioctls, without, heavy int
		for _, w := range evolve(g, 400, 0) {
			n := len(slices.DeleteFunc(slices.Clone(w.Ops), func(op workload.Op) bool { return op.Call == nil }))
			ops, ioctls = ops+len(w.Ops), ioctls+n
			if n == 0 {
				without++
			} else if 3*n >= len(w.Ops) {
				heavy++
			}
		}
		t.Logf("%s: %d of %d operations; %d workloads without, %d heavy", fs, ioctls, ops, without, heavy)
		if percent := 100 * ioctls / ops; percent < 10 || percent > 28 || without < 80 || heavy < 20 {
			t.Errorf("%s: want a tenth or more, unevenly spread", fs)
		}
	}
}

func TestHalfOfTheMutantsKeepALongPrefix(t *testing.T) {
	needsManySeeds(t)
	g, _ := newGenerator(t, "btrfs", "")
	const generations = 30
	all, kept, ops := evolve(g, 30, generations), 0, 0
	for i, w := range all {
		if ops += len(w.Ops); i%(generations+1) == 0 {
			continue
		}
		seed := all[i-1].Ops
		if strings.HasPrefix(w.String(), (&workload.Workload{Ops: seed[:len(seed)*3/4]}).String()) {
			kept++
		}
	}
	t.Logf("%d of %d keep three quarters; %d operations on average", kept, len(all), ops/len(all))
	if percent := 100 * kept / len(all); percent < 40 || percent > 70 || ops/len(all) > 30 {
		t.Error("want about half, and no drift to the limit")
	}
}

func TestOnly(t *testing.T) {
	for only, want := range map[string]string{
		"rename link fsync": "creat fsync link mkdir rename",
		"RENAME -mkdir":     "creat fsync rename",
		"linkfd sync":       "creat linkfd mkdir sync tmpfile",
		"mwrite -fsync":     "mkdir mwrite sync write",
		"snapshot":          "BTRFS_IOC_SNAP_CREATE_V2 creat fsync mkdir write",
		"btrfs_ioc_sync":    "BTRFS_IOC_SYNC creat fsync mkdir write",
	} {
		if g, _ := newGenerator(t, "btrfs", only); strings.Join(g.Names(), " ") != want {
			t.Errorf("%s gives %v, want %s", only, g.Names(), want)
		}
	}
	// A settle comes only with ioctls, a window only from Threaded, and an atomicwrite only where the spec promises it.
	everyVerb := slices.DeleteFunc(workload.Verbs(), func(v workload.Verb) bool {
		return v == workload.Settle || v == workload.Hold || v == workload.Wait || v == workload.Atomicwrite
	})
	// Faults come only from WithFaults.
	everyVerb = slices.DeleteFunc(everyVerb, func(v workload.Verb) bool { return v == workload.Fail || v == workload.Fill })
	if g, _ := newGenerator(t, "btrfs", "-ioctl"); !slices.Equal(g.Names(), names(everyVerb)) {
		t.Errorf("-ioctl gives %v, want every verb", g.Names())
	}
	spec, profile := load(t, "btrfs")
	for only, want := range map[string]string{
		"renam":                   "rename, rmdir",
		"-":                       "snapshot",
		"link -link":              "nothing that can run",
		"settle":                  "nothing that can run",
		"rmdir -mkdir":            "nothing that can run",
		"-fsync -fdatasync -sync": "must end with one",
	} {
		if _, err := generator.New(spec, profile, strings.Fields(only)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error with %q", only, err, want)
		}
	}
}

func names(verbs []workload.Verb) (list []string) {
	for _, verb := range verbs {
		list = append(list, string(verb))
	}
	return slices.Sorted(slices.Values(list))
}

func TestEachOperationWorksAlone(t *testing.T) {
	needsManySeeds(t)
	for _, fs := range systems() {
		all, _ := newGenerator(t, fs, "")
		for _, name := range all.Names() {
			if fs != "btrfs" && workload.IsBuiltIn(name) {
				continue
			}
			only := name
			if name == string(workload.Settle) {
				only += " snapshot"
			}
			g, ioctls := newGenerator(t, fs, only)
			seen := 0
			for _, w := range evolve(g, 10, 1) {
				checkShape(t, w, ioctls)
				for _, op := range w.Ops {
					if !slices.Contains(g.Names(), g.Name(op)) {
						t.Fatalf("%s, only %s: got %s", fs, name, op)
					} else if g.Name(op) == name {
						seen++
					}
				}
			}
			if seen < 10 {
				t.Errorf("%s, only %s: 20 workloads have it %d times", fs, name, seen)
			}
		}
	}
}

func TestUsesShortNames(t *testing.T) {
	g, _ := newGenerator(t, "btrfs", "subvol snapshot subvol-delete")
	var text strings.Builder
	for _, w := range evolve(g, 50, 0) {
		text.WriteString(w.String())
	}
	for _, want := range []string{"? subvol ", "? snapshot ", " ro\n", "? subvol-delete "} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no workload has %q", want)
		}
	}
}

func TestMutantsAndWhatFollowsABaseSucceed(t *testing.T) {
	g, _ := newGenerator(t, "ext4", "-ioctl")
	var succeeded, total int
	for i, base := range evolve(g, scaled(30), 2) {
		t.Run("", func(t *testing.T) {
			h, random := newHost(t), seeded(i)
			run := func(w *workload.Workload) {
				for _, op := range w.Ops {
					if total++; h.run(op) == nil {
						succeeded++
					}
				}
			}
			run(base)
			for handle := range h.handles {
				_ = h.run(workload.Op{Verb: workload.Close, Handle: handle})
			}
			run(g.Mutate(random, base.Ops, g.Generate(random, base.Ops, 15), base))
		})
	}
	if t.Logf("%d of %d", succeeded, total); 100*succeeded < 93*total {
		t.Error("want at least 93% to succeed")
	}
}
