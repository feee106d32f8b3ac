// Command programs tests powercut app on programs whose right verdict is known, and times it.
//
// With files as arguments, it runs the programs that they list. With none, it runs generated ones.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/base/shell"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/app"
	"github.com/powercut/powercut/internal/engine/apprun"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
)

// A program is a shell command and its set-up.
type program struct {
	name                  string
	Setup, Program, Check string
	// Verdict is the right one, and On has those of the file systems where it is another.
	Verdict verdict
	On      map[string]verdict
	// Truth, if not empty, is a check that fails where the program has lost data.
	Truth string
}

type verdict string

const (
	clean     verdict = "clean"
	finding   verdict = "finding"
	notJudged verdict = "not judged"
)

type options struct {
	only         string
	safe, unsafe int
	seed         uint64
	budget       int
	confirm      int
	verbose      bool
}

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		var o options
		systems := flag.String("fs", "ext4,btrfs", "the file systems")
		flag.StringVar(&o.only, "only", "", "run only the programs whose name has this `text`")
		flag.IntVar(&o.safe, "safe", 200, "how many safe programs to generate")
		flag.IntVar(&o.unsafe, "unsafe", 100, "how many unsafe ones")
		flag.Uint64Var(&o.seed, "seed", 1, "the seed of the generator")
		flag.IntVar(&o.budget, "budget", app.Budget, "as for powercut app")
		flag.IntVar(&o.confirm, "confirm", engine.Defaults().Confirm, "as for powercut app")
		flag.BoolVar(&o.verbose, "v", false, "print each report")
		flag.Parse()
		programs, err := o.programs(flag.Args())
		for fs := range strings.SplitSeq(*systems, ",") {
			if err == nil {
				err = o.runAll(ctx, r, fs, programs)
			}
		}
		return err
	})
}

func (o options) programs(files []string) (all []program, err error) {
	for _, file := range files {
		var listed map[string]program
		if _, err := toml.DecodeFile(file, &listed); err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(listed)) {
			p := listed[name]
			p.name = name
			all = append(all, p)
		}
	}
	for i := 0; len(files) == 0 && i < o.safe+o.unsafe; i++ {
		p := generate(rand.New(rand.NewPCG(o.seed, uint64(i))), i >= o.safe)
		if p.Verdict = clean; i >= o.safe {
			p.Verdict = finding
		}
		all = append(all, p)
	}
	return slices.DeleteFunc(all, func(p program) bool { return !strings.Contains(p.name, o.only) }), nil
}

func (o options) runAll(ctx context.Context, r *rig.Rig, fs string, programs []program) error {
	counts, wrong := map[string]int{}, 0
	var times []time.Duration
	for _, p := range programs {
		began := time.Now()
		result, err := o.run(ctx, r, fs, p, p.Check)
		if err != nil {
			return fmt.Errorf("%s on %s: %w", p.name, fs, err)
		}
		times = append(times, time.Since(began))
		outcome, right, err := o.compare(ctx, r, fs, p, result)
		if err != nil {
			return err
		}
		counts[outcome]++
		fmt.Printf("%s\t%s\t%s\t%.1f s\n", fs, p.name, outcome, times[len(times)-1].Seconds())
		if !right {
			wrong++
		}
		if !right || o.verbose {
			fmt.Printf("set-up: %s\nprogram: %s\n%s", p.Setup, p.Program,
				report.Text(result, nil))
		}
	}
	if len(times) == 0 {
		return errors.New("no program is selected")
	}
	slices.Sort(times)
	fmt.Printf("%s: %v; the median program takes %.1f s\n", fs, counts, times[len(times)/2].Seconds())
	if wrong > 0 {
		return fmt.Errorf("%d verdicts on %s are wrong", wrong, fs)
	}
	return nil
}

// compare words a result, and says whether it is right. An unsafe program may pass if its truth finds no loss either.
func (o options) compare(
	ctx context.Context, r *rig.Rig, fs string, p program, result *engine.Result,
) (string, bool, error) {
	got, want := clean, cmp.Or(p.On[fs], p.Verdict)
	if result.Failed() {
		got = finding
	} else if len(result.Program.Unjudged) > 0 {
		got = notJudged
	}
	if got == want {
		return string(got), true, nil
	}
	if got == clean && p.Truth != "" {
		truth, err := o.run(ctx, r, fs, p, p.Truth)
		if err != nil || !truth.Failed() {
			return "unsafe, but the disk shows no loss", true, err
		}
	}
	return fmt.Sprintf("WRONG: %s, not %s", got, want), false, nil
}

// run does what powercut app does, from the start of its guests on.
func (o options) run(ctx context.Context, r *rig.Rig, fs string, p program, check string) (*engine.Result, error) {
	setup, err := r.Open(ctx, fs, specs.Options{}, func(c *engine.Config) {
		c.Programs, c.Timeout, c.Budget, c.Jobs = true, app.Timeout, o.budget, 1
		c.Confirm = o.confirm
	})
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	// A listed program finds the examples by this variable.
	root := "ROOT=" + shell.Quote(dir) + "; "
	typed := app.Program{Args: []string{"sh", "-ec", root + p.Program}, Setup: root + p.Setup, Dir: dir,
		Oracle: app.ByFiles, Limit: app.Timeout}
	if check != "" {
		typed.Check = root + check
	}
	prepared, err := apprun.SetUp(ctx, setup.Pool, setup.Target, typed)
	if err != nil {
		return nil, err
	}
	defer prepared.Close()
	return apprun.Run(ctx, setup.Pool, prepared, typed, setup.Effort)
}
