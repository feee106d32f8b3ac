// Package enginetest opens the engine on fake machines, for the tests of its stages and of their callers.
package enginetest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// Spec returns that of fakefs, with the keys and tables of more.
func Spec(t testing.TB, more string) *specs.Spec {
	t.Helper()
	spec, err := plainSpec()
	if more != "" {
		spec, err = loadSpec(more)
	}
	Check(t, err)
	return spec
}

// plainSpec is loaded once, since that takes longer than most tests.
var plainSpec = sync.OnceValues(func() (*specs.Spec, error) { return loadSpec("") })

func loadSpec(more string) (*specs.Spec, error) {
	dir, err := os.MkdirTemp("", "fakefs")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // a leftover in the temporary folder fails no test
	files := fstest.MapFS{
		"plainfs/spec.toml": {Data: []byte(fake.Spec)},
		"fakefs/spec.toml":  {Data: []byte("extends = 'plainfs'\n" + more)},
	}
	if err := os.CopyFS(dir, files); err != nil {
		return nil, err
	}
	set, err := specs.Load(dir)
	if err != nil {
		return nil, err
	}
	return set.Get("fakefs")
}

// Profile returns that of a spec with some mount options.
func Profile(t testing.TB, spec *specs.Spec, mount string) *specs.Profile {
	t.Helper()
	profile, err := spec.Profile(specs.Options{Mount: mount})
	Check(t, err)
	return profile
}

// Config returns the defaults for a kernel, with no log, no cached histories, and a budget that decides every state.
func Config(k *fake.Kernel, profile *specs.Profile) engine.Config {
	log := logrus.New()
	log.SetOutput(io.Discard)
	config := engine.Defaults()
	config.Kernel, config.Root = &kernel.Kernel{}, &initramfs.Image{}
	config.Launch = func(context.Context, *cache.Cache, pool.QEMUConfig) (pool.Launcher, error) { return k, nil }
	config.Profile, config.Log, config.Histories, config.Budget = profile, log, history.Rerun{}, 100_000
	return config
}

// Cache returns an empty one that lasts as long as the test.
func Cache(t testing.TB) *cache.Cache {
	t.Helper()
	c, err := cache.OpenAt(t.TempDir())
	Check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// Rig is an open engine.
type Rig struct {
	*engine.Setup
	Kernel *fake.Kernel
	Cache  *cache.Cache
}

// Open returns a rig on a kernel, with a cache of its own and the changes made to Config.
func Open(t testing.TB, k *fake.Kernel, changes ...func(*engine.Config)) Rig {
	t.Helper()
	config := Config(k, nil)
	for _, change := range changes {
		change(&config)
	}
	if config.Profile == nil {
		config.Profile = Profile(t, Spec(t, ""), "")
	}
	return OpenIn(t, Cache(t), k, config)
}

// OpenIn returns a rig that lasts as long as the test. The test fails if it leaves a machine running.
func OpenIn(t testing.TB, c *cache.Cache, k *fake.Kernel, config engine.Config) Rig {
	t.Helper()
	_, before := k.Started()
	setup, err := engine.Open(t.Context(), c, config)
	Check(t, err)
	t.Cleanup(func() {
		setup.Close()
		if _, running := k.Started(); running > before {
			t.Errorf("%d machines are left running", running-before)
		}
	})
	return Rig{setup, k, c}
}

// With returns a kernel that has some bugs, and is named after them.
func With(bugs ...fake.Bug) *fake.Kernel { return &fake.Kernel{Name: fmt.Sprint(bugs), Bugs: bugs} }

// Try is engine.Run for the text of a workload.
func (r Rig) Try(t testing.TB, text string) (*engine.Result, error) {
	t.Helper()
	return engine.Run(t.Context(), r.Pool, r.Target, Workload(t, text), r.Effort)
}

// Run is Try for a workload that has to get a verdict.
func (r Rig) Run(t testing.TB, text string) *engine.Result {
	t.Helper()
	result, err := r.Try(t, text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return result
}

// Workload parses lines that are separated by semicolons.
func Workload(t testing.TB, text string) *workload.Workload {
	t.Helper()
	w, err := workload.Parse("w.pcw", []byte(strings.ReplaceAll(text, ";", "\n")), nil)
	Check(t, err)
	return w
}

// Random returns the text of a workload that fakefs can run: a few files, and then some operations that may fail.
func Random(seed uint64, operations int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	lines := []string{"mkdir D", "write a 0 5k", pick("sync", "fsync a", "creat b")}
	for range operations {
		line := pick("write F 0 4k", "write F 3000 2000", "append F 100", "swrite F 4k 10", "truncate F 1000",
			"truncate F 9k",
			"creat F", "unlink F", "link F G", "rename F G", "rename F G", "rename D E", "chmod F 600",
			"setxattr F user.a b",
			"fsync F", "fsync F", "fdatasync F", "fsync D", "sync", "remount")
		names := strings.NewReplacer("F", pick("a", "a", "b", "D/c"), "G", pick("a", "b", "D/c"))
		lines = append(lines, "? "+names.Replace(line))
	}
	return strings.Join(lines, ";")
}

// Titles returns those of a result's findings, sorted.
func Titles(result *engine.Result) (titles []string) {
	for _, f := range result.Findings {
		titles = append(titles, f.Title())
	}
	slices.Sort(titles)
	return titles
}

// Check ends a test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
