// Command bench measures powercut beside its baseline, in one run, and prints Markdown tables.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/specs"
)

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		systems := flag.String("fs", "btrfs,ext4,xfs,f2fs", "the file systems")
		only := flag.String("tables", "defaults,pruning,start,jobs,scaling,prefixes,commits", "the tables to print")
		flag.Parse()
		b := bench{r, strings.Split(*systems, ",")}
		fmt.Printf("Linux %s, %s, %d cores\n", r.Kernel.Release, r.Accel, runtime.GOMAXPROCS(0))
		for _, table := range []struct {
			name    string
			measure func(context.Context) error
		}{{"start", b.start}, {"defaults", b.defaults}, {"pruning", b.pruning}, {"jobs", b.jobs},
			{"scaling", b.scaling}, {"prefixes", b.prefixes}, {"commits", b.commits}} {
			if slices.Contains(strings.Split(*only, ","), table.name) {
				if err := table.measure(ctx); err != nil {
					return fmt.Errorf("%s: %w", table.name, err)
				}
			}
		}
		return nil
	})
}

type bench struct {
	*rig.Rig
	systems []string
}

// A sample is one batch, from before its guests start to its last verdict.
type sample struct {
	results []*engine.Result
	stats   pool.Stats
	took    time.Duration
	cpu     time.Duration // with that of the guests
	peakMB  int
}

// measure runs a batch. The saved guest and the base image are in the cache; valid states never are.
func (b bench) measure(ctx context.Context, fs string, items []engine.Item,
	change func(*engine.Config)) (s sample, err error) {
	warm, err := b.Open(ctx, fs, specs.Options{}, func(*engine.Config) {})
	if err != nil {
		return s, err
	}
	warm.Close()
	debug.FreeOSMemory()
	// This resets the peak: see proc_pid_clear_refs(5).
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return s, err
	}
	began, cpuBefore := time.Now(), cpuTime()
	setup, err := b.Open(ctx, fs, specs.Options{}, func(c *engine.Config) {
		c.Histories = history.Rerun{}
		change(c)
	})
	if err != nil {
		return s, err
	}
	var mu sync.Mutex
	err = engine.RunAll(ctx, setup, items, rig.Each(func(_ context.Context, it engine.Item) error {
		mu.Lock()
		defer mu.Unlock()
		s.results = append(s.results, it.Result)
		return it.Err
	}))
	s.took, s.stats = time.Since(began), setup.Pool.Meter.Stats()
	setup.Close()
	s.cpu = cpuTime() - cpuBefore
	var peakErr error
	s.peakMB, peakErr = peakMB()
	return s, errors.Join(err, peakErr)
}

func peakMB() (int, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kB int
	_, err = fmt.Sscanf(regexp.MustCompile(`VmHWM:.*`).FindString(string(status)), "VmHWM: %d", &kB)
	return kB * 1024 / 1e6, err
}

func (s sample) titles() []string {
	var titles []string
	for _, r := range s.results {
		for _, f := range r.Findings {
			titles = append(titles, f.Title())
		}
	}
	slices.Sort(titles)
	return titles
}

func heading(caption string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|%s\n", caption, strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)))
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }
