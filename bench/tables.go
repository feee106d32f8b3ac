package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/report"
)

func shipped(name string) ([]engine.Item, error) {
	return engine.Load([]string{"workloads/" + name + ".pcw"}, nil)
}

func (b bench) start(ctx context.Context) error {
	heading("Time to the verdict on the workload `sync`:", "file system", "cold boot", "saved guest", "ratio")
	items, err := rig.Parse("start", "sync")
	if err != nil {
		return err
	}
	for _, fs := range b.systems {
		cold, err := b.measure(ctx, fs, items, func(c *engine.Config) { c.ColdBoot, c.Lose = true, 0 })
		if err != nil {
			return err
		}
		warm, err := b.measure(ctx, fs, items, func(c *engine.Config) { c.Lose = 0 })
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.2f |\n", fs, cold.took.Seconds(), warm.took.Seconds(),
			ratio(warm.took, cold.took))
	}
	return nil
}

func (b bench) defaults(ctx context.Context) error {
	heading("With the defaults, on one job:", "file system", "workload", "states", "decided", "recoveries",
		"checker spared", "time", "peak memory")
	for _, fs := range b.systems {
		for _, name := range []string{"bench-small", "bench-mid"} {
			items, err := shipped(name)
			if err != nil {
				return err
			}
			s, err := b.measure(ctx, fs, items, func(*engine.Config) {})
			if err != nil {
				return err
			}
			r, decided := s.results[0], "all"
			if !r.Exhaustive {
				decided = report.Count(r.Decided)
			}
			fmt.Printf("| %s | `%s` | %s | %s | %d | %d | %.1f s | %d MB |\n", fs, name, report.Count(r.States), decided, r.Recoveries, s.stats.Recalled, s.took.Seconds(), s.peakMB)
		}
	}
	return nil
}

func (b bench) pruning(ctx context.Context) error {
	items, err := shipped("bench-mid")
	if err != nil {
		return err
	}
	heading("`bench-mid` with `--lose 1`, all on one job. The baseline has `--prune=off` and a cold boot:",
		"file system", "states", "baseline's recoveries", "baseline's time", "recoveries", "time", "speed-up", "same findings")
	var phases []string
	for _, fs := range b.systems {
		const ample = 100_000
		slow, err := b.measure(ctx, fs, items,
			func(c *engine.Config) { c.Lose, c.Budget, c.NoPrune, c.ColdBoot = 1, ample, true, true })
		if err != nil {
			return err
		}
		fast, err := b.measure(ctx, fs, items, func(c *engine.Config) { c.Lose, c.Budget = 1, ample })
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %d | %.1f s | %d | %.1f s | %.1f | %t |\n", fs, report.Count(fast.results[0].States),
			slow.results[0].Recoveries, slow.took.Seconds(),
			fast.results[0].Recoveries, fast.took.Seconds(), ratio(slow.took, fast.took), slices.Equal(slow.titles(),
				fast.titles()))
		phases = append(phases, phaseRow(fs+", baseline", slow.stats), phaseRow(fs, fast.stats))
	}
	heading("Milliseconds per recovery in those runs, by phase:", "file system", "mounts", "walks", "remount and probe",
		"unmounts", "checker", "sum")
	fmt.Println(strings.Join(phases, "\n"))
	return nil
}

func phaseRow(name string, stats pool.Stats) string {
	row, sum := "| "+name, 0.0
	for _, requests := range [][]protocol.Request{{protocol.Mount{}, protocol.AwaitResumed{}}, {protocol.Walk{}},
		{protocol.Protect{}, protocol.Probe{}}, {protocol.Unmount{}}, {protocol.Run{}}} {
		var spent time.Duration
		for _, request := range requests {
			spent += stats.Phases[request.Action()]
		}
		each := spent.Seconds() * 1000 / float64(stats.Recoveries)
		row, sum = fmt.Sprintf("%s | %.0f", row, each), sum+each
	}
	return fmt.Sprintf("%s | %.0f |", row, sum)
}

func (b bench) jobs(ctx context.Context) error {
	const workloads = 24
	cores := runtime.GOMAXPROCS(0)
	heading(fmt.Sprintf("Workloads a second, on %d random ones with `--budget 3`:", workloads), "file system", "one job", fmt.Sprint(cores, " jobs"), "ratio", "peak memory")
	for _, fs := range b.systems {
		var samples []sample
		for _, jobs := range []int{1, cores} {
			s, err := b.measure(ctx, fs, rig.Random(0, workloads),
				func(c *engine.Config) { c.Jobs, c.Budget, c.Confirm = jobs, 3, 0 })
			if err != nil {
				return err
			}
			samples = append(samples, s)
		}
		one, all := samples[0], samples[1]
		fmt.Printf("| %s | %.2f | %.2f | %.2f | %d MB |\n", fs, workloads/one.took.Seconds(),
			workloads/all.took.Seconds(), ratio(one.took, all.took), all.peakMB)
	}
	return nil
}

func (b bench) scaling(ctx context.Context) error {
	heading("Ten times the work, with `--budget 3` on one job:", "file system", "what grows", "time", "ten times", "ratio", "peak memory", "ten times")
	operations := func(n int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "write f%[1]d 0 4k\nrename f%[1]d g%[1]d\nchmod g%[1]d 600\nfsync g%[1]d\n", i)
		}
		return text.String()
	}
	data := func(n int) string {
		return fmt.Sprintf("write f 0 %[1]dk\nfsync f\nwrite f 0 %[1]dk\nfsync f\n", 512*n)
	}
	for _, fs := range b.systems {
		for _, axis := range []struct {
			name string
			text func(int) string
		}{{"operations, from 4", operations}, {"data, from 1 MiB", data}} {
			var samples []sample
			for _, n := range []int{1, 10} {
				items, err := rig.Parse(axis.name, axis.text(n))
				if err != nil {
					return err
				}
				s, err := b.measure(ctx, fs, items, func(c *engine.Config) { c.Budget = 3 })
				if err != nil {
					return err
				}
				samples = append(samples, s)
			}
			small, large := samples[0], samples[1]
			fmt.Printf("| %s | %s | %.1f s | %.1f s | %.1f | %d MB | %d MB |\n", fs, axis.name, small.took.Seconds(),
				large.took.Seconds(), ratio(large.took, small.took), small.peakMB, large.peakMB)
		}
	}
	return nil
}
