package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/accel"
	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/internal/kernel"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
)

type runOptions struct {
	pipeline.Config
	recipe                    report.Recipe
	fs, accel, prune, keep    string
	out                       string
	specDirs                  []string
	asJSON, verbose, loseSaid bool
}

func newRunCommand() *cobra.Command {
	o := runOptions{Config: pipeline.Defaults()}
	cmd := &cobra.Command{
		Use:   "run WORKLOAD… --fs NAME",
		Short: "Explore and verify the crash states of workload files, or of each in a folder",
		Long: `Run each workload on a real kernel in QEMU, record its writes, recover the states that a power
failure can leave, and say which of them break the file system's structure or its promises.

Exit codes: 0 nothing found, 1 findings, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: `  powercut run workloads/bench-small.pcw --fs ext4
  powercut run workloads/xfstests-generic-764.pcw --fs ext4 --mkfs-opts "-O fast_commit"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.loseSaid = cmd.Flags().Changed("lose")
			if err := o.check(args); err != nil {
				return usageError{err}
			}
			return o.run(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.fs, "fs", "", "the file system: ext4, btrfs, xfs, f2fs, or the `NAME` of one of --specs")
	f.StringArrayVar(&o.specDirs, "specs", nil, "more specs, one folder each, in `DIR`")
	f.StringVar(&o.recipe.Kernel, "kernel", "", "a kernel image, a build tree, a .deb or a Debian package's name (default: Debian's 6.12)")
	f.StringVar(&o.recipe.Image, "image", "", "start from this raw or qcow2 `FILE`, which is never changed, instead of mkfs")
	f.StringVar(&o.recipe.MkfsOpts, "mkfs-opts", "", "added to the spec's options for mkfs")
	f.StringVar(&o.recipe.MountOpts, "mount-opts", "", "added to the spec's options for every mount")
	f.StringVar(&o.recipe.RecoverOpts, "recover-opts", "", "added for the first mount after the crash")
	f.BoolVar(&o.recipe.FsckFirst, "fsck-first", false, "repair with fsck before the first mount")
	f.IntVar(&o.recipe.Recrash, "recrash", 0, "cut the power again at up to `N` points of each recovery")
	f.BoolVar(&o.recipe.Overlap, "overlap", false, "let a flush overtake writes that the kernel has not waited for")
	f.StringVar(&o.recipe.Oracle, "oracle", "default", "default, or strict: the whole tree must equal one valid state")
	f.IntVar(&o.Lose, "lose", 0, "only states in which at most `K` unflushed writes are lost (default: any blocks)")
	f.IntVar(&o.Budget, "budget", o.Budget, "at most `N` recoveries per workload beyond the in-order states")
	f.StringVar(&o.prune, "prune", "on", "on, or off: recover every state, even those proved equivalent")
	f.IntVar(&o.Audit, "audit", 0, "recover up to `N` skipped states per workload, and report any that disagree")
	f.IntVar(&o.Confirm, "confirm", o.Confirm, "rerun each finding `N` times")
	f.StringVar(&o.keep, "keep", "findings", "the states to keep as images: findings, or all")
	f.StringVar(&o.out, "out", "powercut-out", "keep them in `DIR`")
	f.IntVar(&o.Jobs, "jobs", runtime.GOMAXPROCS(0), "`N` guests at once")
	f.Uint64Var(&o.Seed, "seed", 0, "the seed `N` of the audit's choices")
	f.StringVar(&o.accel, "accel", "auto", "kvm, tcg, or auto: KVM where the CPU has it")
	f.DurationVar(&o.Timeout, "timeout", o.Timeout, "a guest that neither answers nor uses its disk for this long has hung")
	f.BoolVar(&o.asJSON, "json", false, "print one JSON object per workload")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "log each recovery and the guests' kernel messages")
	return cmd
}

func (o *runOptions) check(args []string) error {
	const maxJobs = 256
	for _, n := range []struct {
		flag  string
		value int
	}{{"lose", o.Lose}, {"budget", o.Budget}, {"audit", o.Audit}, {"confirm", o.Confirm}, {"recrash", o.recipe.Recrash}} {
		if n.value < 0 {
			return fmt.Errorf("--%s is %d, and must be 0 or more", n.flag, n.value)
		}
	}
	for _, c := range []struct{ flag, value, this, that string }{
		{"prune", o.prune, "on", "off"}, {"oracle", o.recipe.Oracle, "default", "strict"}, {"keep", o.keep, "findings", "all"},
	} {
		if c.value != c.this && c.value != c.that {
			return fmt.Errorf("--%s is %q, and must be %s or %s", c.flag, c.value, c.this, c.that)
		}
	}
	switch {
	case len(args) == 0:
		return errors.New("no workload is named: powercut run WORKLOAD… --fs NAME")
	case o.fs == "":
		return errors.New("--fs is missing: name the file system, such as ext4, btrfs, xfs or f2fs")
	case o.Jobs < 1 || o.Jobs > maxJobs:
		return fmt.Errorf("--jobs is %d, and must be from 1 to %d", o.Jobs, maxJobs)
	case o.Timeout < time.Second:
		return fmt.Errorf("--timeout is %v, and must be 1s or more", o.Timeout)
	}
	return checkOutput(o.out)
}

// checkOutput refuses at once a folder that could not take a finding later.
func checkOutput(dir string) error {
	for at := dir; ; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		if errors.Is(err, os.ErrNotExist) && at != filepath.Dir(at) && at != "" {
			continue
		}
		if err == nil && !info.IsDir() {
			err = unix.ENOTDIR
		}
		if err == nil {
			err = unix.Access(at, unix.W_OK|unix.X_OK)
		}
		if err != nil {
			return fmt.Errorf("cannot keep findings in %q: %w; choose another --out", dir, err)
		}
		return nil
	}
}

// load reads all that the user wrote, so that a mistake in it shows before any VM boots.
func (o *runOptions) load(args []string) ([]pipeline.Item, error) {
	set, err := specs.Load(o.specDirs...)
	if err != nil {
		return nil, err
	}
	spec, err := set.Get(o.fs)
	if err != nil {
		return nil, err
	}
	if o.Profile, err = spec.Profile(specs.Options{Mkfs: o.recipe.MkfsOpts, Mount: o.recipe.MountOpts, Recover: o.recipe.RecoverOpts}); err != nil {
		return nil, err
	}
	if !o.loseSaid {
		o.Lose = pipeline.Defaults().Lose
	}
	o.Image, o.FsckFirst, o.Recrash, o.Overlap = o.recipe.Image, o.recipe.FsckFirst, o.recipe.Recrash, o.recipe.Overlap
	o.Strict, o.NoPrune = o.recipe.Oracle == "strict", o.prune == "off"
	return pipeline.Load(args, spec.Ioctls())
}

func (o *runOptions) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	items, err := o.load(args)
	if err != nil {
		return usageError{err}
	}
	var why string
	if o.Accel, why, err = accel.Choose(o.accel); err != nil {
		return err
	}
	c, err := cache.Open()
	if err != nil {
		return err
	}
	defer c.Close()
	if kernel.NeedsFetch(c, o.recipe.Kernel) {
		fmt.Fprintln(stderr, "Fetching the kernel into", c.Dir())
	}
	if o.Kernel, err = kernel.Resolve(ctx, c, o.recipe.Kernel); err != nil {
		return err
	}
	how := map[accel.Kind]string{accel.KVM: "KVM", accel.TCG: "software emulation"}[o.Accel]
	fmt.Fprintf(stderr, "%s on Linux %s, under %s (%s)\n", o.Profile.Name, o.Kernel.Release, how, why)

	console := newConsole(stdout, stderr, items, o.asJSON)
	defer console.close()
	log := logrus.New()
	if log.SetOutput(console); o.verbose {
		log.SetLevel(logrus.DebugLevel)
	}
	o.Log = log
	session, err := pipeline.Open(ctx, c, o.Config)
	if err != nil {
		return err
	}
	defer session.Close()
	printer := &printer{console: console, keepAll: o.keep == "all", output: &report.Output{Dir: o.out, Base: session.Base(), Profile: o.Profile,
		Recipe: o.recipe, Setting: report.Setting{FS: o.Profile.Name, Kernel: o.Kernel.Release, Accel: string(o.Accel)}}}
	if err := errors.Join(session.RunAll(ctx, items, printer), printer.output.Close()); err != nil {
		return err
	}
	return printer.finish()
}
