// Command search measures how many known kernel bugs campaigns find, and how soon, beside an earlier release.
// docs/search.md has the method. Run it from the top of the repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

var allArms = []results.Arm{results.Baseline, results.Current, results.Unguided}

type options struct {
	out               string
	baseline, current string
	kernel, accel     string
	arms              []results.Arm
	systems           []string
	seeds             []int
	minutes, stretch  float64
	jobs              int
	warmVariants      bool
	tables, heldOut   bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run prints the tables of what there is, also after a failure or an interrupt.
func run(ctx context.Context) error {
	o, err := parseFlags(os.Args[1:])
	if err != nil {
		return err
	}
	list, err := known.Load()
	if err != nil {
		return err
	}
	var runErr error
	if !o.tables {
		runErr = measure(ctx, o)
	}
	all, err := results.Load(o.out)
	all = slices.DeleteFunc(all, func(r results.Result) bool { return !o.selects(r) })
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s has no results for these flags", o.out)
	}
	if err == nil {
		newReport(all, list, o.heldOut).print(os.Stdout)
	}
	return errors.Join(runErr, err)
}

func parseFlags(args []string) (o options, err error) {
	f := flag.NewFlagSet("search", flag.ExitOnError)
	f.StringVar(&o.out, "out", "powercut-out/search", "the `folder` for results; those that it has are not run again")
	f.StringVar(&o.baseline, "baseline", "", "the baseline's `binary` (default: built from "+baselineCommit+")")
	f.StringVar(&o.current, "current", "", "the current `binary` (default: built from this tree)")
	f.StringVar(&o.kernel, "kernel", "", "as for powercut fuzz")
	f.StringVar(&o.accel, "accel", "tcg", "as for powercut fuzz")
	arms := f.String("arms", "baseline,current,unguided", "the arms; unguided is current with --feedback off")
	systems := f.String("fs", "btrfs,ext4,xfs,f2fs", "the file systems")
	seeds := f.String("seeds", "1,2,3", "the seeds")
	f.Float64Var(&o.minutes, "minutes", 5, "core-minutes for each campaign")
	f.Float64Var(&o.stretch, "stretch", 2, "a campaign may take this many times its budget in wall time")
	f.IntVar(&o.jobs, "jobs", runtime.GOMAXPROCS(0), "campaigns at once")
	f.BoolVar(&o.warmVariants, "warm-variants", true, "make the base image of each variant beforehand")
	f.BoolVar(&o.tables, "tables", false, "run nothing, and print the tables of the folder")
	f.BoolVar(&o.heldOut, "held-out", false, "also print the bugs that are held out of tuning")
	if err := f.Parse(args); err != nil {
		return o, err
	}
	switch {
	case f.NArg() > 0:
		return o, fmt.Errorf("this command takes only flags, but got %q", f.Arg(0))
	case o.jobs < 1 || o.stretch < 1 || o.minutes <= 0:
		return o, errors.New("-jobs and -stretch must be 1 or more, and -minutes more than 0")
	}
	o.systems = items(*systems)
	for _, arm := range items(*arms) {
		if !slices.Contains(allArms, results.Arm(arm)) {
			return o, fmt.Errorf("-arms has %q, and takes any of %v", arm, allArms)
		}
		o.arms = append(o.arms, results.Arm(arm))
	}
	for _, word := range items(*seeds) {
		seed, err := strconv.Atoi(word)
		if err != nil || seed < 0 {
			return o, fmt.Errorf("-seeds has %q, and takes a list of numbers such as 1,2,3", word)
		}
		o.seeds = append(o.seeds, seed)
	}
	return o, nil
}

// items splits a list at its commas and spaces, and drops repeats.
func items(list string) (all []string) {
	for item := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

func (o options) selects(r results.Result) bool {
	return slices.Contains(o.arms, r.Arm) && slices.Contains(o.systems, r.FS) && slices.Contains(o.seeds, r.Seed)
}
