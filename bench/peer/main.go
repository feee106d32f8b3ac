// Command peer runs the loop of xfstests' generic/482 in a guest, and prints its pace and its failures beside those
// of the search benchmark's campaigns. docs/search.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

type options struct {
	xfstests, search, out string
	systems, kernel       string
	minutes, stretch      float64
	seed                  int
}

func main() {
	if os.Getpid() == 1 && os.Getenv(fsVariable) != "" {
		guestMain()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run prints what there is, also if a guest fails.
func run(ctx context.Context) error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	list, err := known.Load()
	if err != nil {
		return err
	}
	campaigns, err := results.Load(o.search)
	if err != nil {
		return err
	}
	var tallies []tally
	for fs := range strings.SplitSeq(o.systems, ",") {
		t, fsErr := measure(ctx, o, fs)
		if fsErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", fs, fsErr))
		}
		if t.seconds > 0 {
			tallies = append(tallies, t)
		}
		if ctx.Err() != nil {
			break
		}
	}
	comparison(tallies, o.comparable(campaigns), list).Print(os.Stdout)
	failureTable(tallies).Print(os.Stdout)
	return err
}

func parseFlags() (o options, err error) {
	flag.StringVar(&o.xfstests, "xfstests", "", "the `folder` of xfstests, with fsstress and replay-log built")
	flag.StringVar(&o.search, "search", "powercut-out/search", "the search benchmark's `folder`")
	flag.StringVar(&o.out, "out", "powercut-out/peer", "the `folder` for each guest's console")
	flag.StringVar(&o.systems, "fs", "btrfs,ext4,xfs,f2fs", "the file systems")
	flag.StringVar(&o.kernel, "kernel", "", "as for powercut fuzz")
	flag.Float64Var(&o.minutes, "minutes", 5, "core-minutes for each file system")
	flag.Float64Var(&o.stretch, "stretch", 2, "a guest may take this many times its budget in wall time")
	flag.IntVar(&o.seed, "seed", 1, "fsstress's seed in the first round")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("this command takes only flags, but got %q", flag.Arg(0))
	case o.minutes <= 0 || o.stretch < 1 || o.seed < 1:
		return o, errors.New("-minutes must be more than 0, and -stretch and -seed 1 or more")
	case o.xfstests == "":
		return o, errors.New("name the folder of xfstests, as in: make bench-peer XFSTESTS=../xfstests")
	}
	if o.xfstests, err = filepath.Abs(o.xfstests); err != nil {
		return o, err
	}
	for _, program := range o.programs() {
		if _, err := os.Stat(program); err != nil {
			return o, fmt.Errorf("%w; docs/search.md says how to build it", err)
		}
	}
	return o, nil
}

func (o options) programs() []string {
	return []string{filepath.Join(o.xfstests, "ltp/fsstress"), filepath.Join(o.xfstests, "src/log-writes/replay-log")}
}

// comparable returns the campaigns that ran as the peer does.
func (o options) comparable(campaigns []results.Result) (some []results.Result) {
	for _, c := range campaigns {
		if c.Kernel == o.kernel && c.Accel == "tcg" && c.Failure == "" {
			some = append(some, c)
		}
	}
	return some
}
