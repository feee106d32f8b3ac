package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
)

// commits measures a long journal, on the file systems whose read-ahead can be refused.
func (b bench) commits(ctx context.Context) error {
	const writes = 100
	heading(fmt.Sprintf("%d writes, each with an fsync, with the defaults on one job:", writes),
		"file system", "read-ahead", "states", "decided", "recoveries", "CPU time")
	var text strings.Builder
	for i := range writes {
		fmt.Fprintf(&text, "write f %dk 4k\nfsync f\n", 4*i)
	}
	items, err := rig.Parse("commits", text.String())
	if err != nil {
		return err
	}
	for _, fs := range b.systems {
		spec, err := b.Specs.Get(fs)
		if err != nil {
			return err
		}
		profile, err := spec.Profile(specs.Options{})
		if err != nil {
			return err
		}
		if profile.ReadAhead == nil {
			continue
		}
		for _, arm := range []struct {
			name string
			rule *specs.ReadAhead
		}{{"served", nil}, {"refused", profile.ReadAhead}} {
			s, err := b.measure(ctx, fs, items, func(c *engine.Config) { c.Profile.ReadAhead = arm.rule })
			if err != nil {
				return err
			}
			r := s.results[0]
			fmt.Printf("| %s | %s | %s | %s | %d | %.0f s |\n", fs, arm.name, report.Count(r.States),
				report.Count(r.Decided), r.Recoveries, s.cpu.Seconds())
		}
	}
	return nil
}

// cpuTime is that of this process and of the guests that have ended.
func cpuTime() (sum time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only for bad arguments
		sum += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return sum
}
