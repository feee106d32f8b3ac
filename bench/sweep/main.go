// Command sweep runs the workloads of a folder, and random ones, on each built-in file system.
// It prints every finding, and minimises the first of each title.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/internal/source/minimiser"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

type options struct {
	systems, folder, mkfs, mount string
	disks                        string
	seed, random                 int
	budget, audit, confirm, jobs int
	overlap, threads, strict     bool
	only, ops                    string
	minimise, success, brief     bool
}

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		var o options
		flag.StringVar(&o.systems, "fs", "ext4,btrfs,xfs,f2fs", "the file systems")
		flag.StringVar(&o.folder, "folder", "workloads", "the folder of workloads, or none")
		flag.StringVar(&o.mount, "mount-opts", "", "added to every mount")
		flag.IntVar(&o.seed, "seed", 0, "the first seed")
		flag.IntVar(&o.random, "random", 500, "the number of random workloads")
		flag.IntVar(&o.budget, "budget", 3, "recoveries per workload beyond the in-order states")
		flag.IntVar(&o.audit, "audit", 1, "skipped states to audit per workload")
		flag.IntVar(&o.confirm, "confirm", 1, "reruns of each finding")
		flag.IntVar(&o.jobs, "jobs", runtime.GOMAXPROCS(0), "guests at once")
		flag.BoolVar(&o.minimise, "minimise", true, "minimise the first random workload of each title")
		flag.BoolVar(&o.overlap, "overlap", false, "as for powercut run")
		flag.BoolVar(&o.threads, "threads", false, "let operations of the random workloads overlap")
		flag.BoolVar(&o.brief, "brief", false, "only mount and walk each state, which leaves out the checker")
		flag.StringVar(&o.only, "only", "", "run just the workloads with these comma-separated names")
		flag.BoolVar(&o.strict, "strict", false, "judge with the strict oracle")
		flag.StringVar(&o.mkfs, "mkfs-opts", "", "added to every mkfs")
		flag.StringVar(&o.disks, "disks", "", "the layout of the disks, as for powercut run")
		flag.BoolVar(&o.success, "success", false, "only count how many of a campaign's operations succeed")
		flag.StringVar(&o.ops, "ops", "", "with -success, as for powercut fuzz")
		flag.Parse()
		measure := sweep
		if o.success {
			measure = success
		}
		for fs := range strings.SplitSeq(o.systems, ",") {
			if err := measure(ctx, r, o, fs); err != nil {
				return err
			}
		}
		return nil
	})
}

func sweep(ctx context.Context, r *rig.Rig, o options, fs string) error {
	spec, err := r.Specs.Get(fs)
	if err != nil {
		return err
	}
	if o.folder != "" {
		items, err := engine.Load([]string{o.folder}, spec.Ioctls())
		if err != nil {
			return err
		}
		if err := o.batch(ctx, r, fs, o.folder, items, false); err != nil {
			return err
		}
	}
	items := rig.Random(o.seed, o.random)
	for i := 0; o.threads && i < len(items); i++ {
		items[i].Workload = generator.Threaded(rand.New(rand.NewPCG(uint64(o.seed+i), 1)), items[i].Workload)
	}
	return o.batch(ctx, r, fs, "random", items, o.minimise)
}

// optionsOf returns the options that a workload's header gives a file system, amid those of the sweep.
func (o options) optionsOf(it engine.Item, spec *specs.Spec, fs string) specs.Options {
	asked := spec.OptionsFrom(it.Header)
	mount := []string{asked.Mount, o.mount}
	if fs == "f2fs" {
		mount = slices.Insert(mount, 0, "fsync_mode=strict")
	}
	mount = slices.DeleteFunc(mount, func(option string) bool { return option == "" })
	return specs.Options{Mkfs: strings.TrimSpace(asked.Mkfs + " " + o.mkfs), Mount: strings.Join(mount, ","),
		Disks: cmp.Or(o.disks, asked.Disks)}
}

// A tally sums up one batch.
type tally struct {
	sync.Mutex
	ran, skipped, failed, alarms       int
	recoveries, audited, disagreements int
	threads                            threadTally
	titles                             map[string]int
}

func (o options) batch(ctx context.Context, r *rig.Rig, fs, name string, items []engine.Item, minimise bool) error {
	spec, err := r.Specs.Get(fs)
	if err != nil {
		return err
	}
	groups := map[specs.Options][]engine.Item{}
	for _, it := range items {
		if asked := o.optionsOf(it, spec, fs); o.only == "" || slices.Contains(strings.Split(o.only, ","), it.Name) {
			groups[asked] = append(groups[asked], it)
		}
	}
	t := &tally{titles: map[string]int{}}
	byText := func(a, b specs.Options) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, asked := range slices.SortedFunc(maps.Keys(groups), byText) {
		setup, err := r.Open(ctx, fs, asked, func(c *engine.Config) {
			c.Jobs, c.Budget, c.Audit, c.Confirm, c.Strict, c.Overlap = o.jobs, o.budget, o.audit, o.confirm, o.strict, o.overlap
		})
		if usage.Is(err) {
			fmt.Printf("%s %v: %d skipped: %v\n", fs, asked, len(groups[asked]), err)
			t.skipped += len(groups[asked])
			continue
		}
		if err != nil {
			return err
		}
		setup.Target.Plan.Brief = o.brief
		err = engine.RunAll(ctx, setup, groups[asked], rig.Each(func(ctx context.Context, it engine.Item) error {
			if news := t.add(fmt.Sprint(fs, " ", asked), it); minimise && news != "" {
				return shrink(ctx, setup, it.Workload, news)
			}
			return nil
		}))
		if setup.Close(); err != nil {
			return err
		}
	}
	fmt.Printf("== %s, %s: %d ran, %d skipped, %d failed; %d with findings; %d recoveries; %d audited, %d disagree\n",
		fs, name, t.ran, t.skipped, t.failed, t.alarms, t.recoveries, t.audited, t.disagreements)
	t.threads.print()
	for _, title := range slices.Sorted(maps.Keys(t.titles)) {
		fmt.Printf("== %5d  %s\n", t.titles[title], title)
	}
	return nil
}

// add counts and prints an item. It returns a title of its findings that is new, if there is one.
func (t *tally) add(where string, it engine.Item) (news string) {
	t.Lock()
	defer t.Unlock()
	if it.Err != nil {
		if fmt.Printf("%s: no verdict: %v\n", where, it.Err); it.Skipped() {
			t.skipped++
		} else {
			t.failed++
		}
		return ""
	}
	r := it.Result
	t.ran++
	t.threads.add(r)
	t.recoveries, t.audited, t.disagreements = t.recoveries+r.Recoveries, t.audited+r.Audited, t.disagreements+len(r.Disagreements)
	if len(r.Findings) > 0 {
		t.alarms++
	}
	for _, f := range r.Findings {
		if t.titles[f.Title()]++; t.titles[f.Title()] == 1 {
			news = f.Title()
		}
	}
	if len(r.Findings) > 0 || len(r.Disagreements) > 0 {
		fmt.Printf("%s: %s", where, report.Text(r, nil))
		for _, op := range it.Workload.Ops {
			if !it.Listed {
				fmt.Printf("%4d  %.80s\n", op.Line, op)
			}
		}
	}
	return news
}

func shrink(ctx context.Context, setup *engine.Setup, w *workload.Workload, title string) error {
	small, err := minimiser.Minimise(ctx, w, nil, func(ctx context.Context, w *workload.Workload) (bool, error) {
		r, err := engine.Run(ctx, setup.Pool, setup.Target, w, setup.Effort)
		if usage.Is(err) {
			return false, nil
		}
		return err == nil && slices.ContainsFunc(r.Findings,
			func(f explore.Finding) bool { return f.Title() == title }), err
	})
	if err == nil {
		fmt.Printf("%s, minimised for %q:\n%s\n", w.Name, title, small)
	}
	return err
}
