package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
)

type runOptions struct {
	target
	keeping keeping
	junit   junitFile
	html    string
}

func newRunCommand() *cobra.Command {
	o := runOptions{target: newTarget()}
	cmd := &cobra.Command{
		Use:   "run WORKLOAD… --fs NAME",
		Short: "Explore and verify the crash states of workload files, or of each in a folder",
		Long: `Run each workload (.pcw, or ACE's j-lang) in QEMU, record its writes, recover the states that a power
failure can leave, and say which of them break the file system's structure or its promises.

Exit codes: 0 nothing found, 1 findings, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: `  powercut run workloads/bench-small.pcw --fs ext4
  powercut run workloads/xfstests-generic-764.pcw --fs ext4 --mkfs-opts "-O fast_commit"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			items, err := o.read(args)
			if err != nil {
				return usageError{err}
			}
			return o.junit.during(cmd.Context(), "powercut."+o.Profile.Name, func() error {
				return o.run(cmd.Context(), items, cmd.OutOrStdout(), cmd.ErrOrStderr())
			})
		},
	}
	o.addFlags(cmd.Flags())
	o.keeping.addFlags(cmd.Flags())
	o.junit.addFlag(cmd.Flags())
	cmd.Flags().StringVar(&o.html, "html", "", "also write the findings' pages to `FILE`")
	return cmd
}

// read reads all that the user wrote.
func (o *runOptions) read(args []string) ([]pipeline.Item, error) {
	if len(args) == 0 {
		return nil, errors.New("no workload is named: powercut run WORKLOAD… --fs NAME")
	}
	if err := errors.Join(o.load(), o.keeping.check()); err != nil {
		return nil, err
	}
	return pipeline.Load(args, o.spec.Ioctls())
}

func (o *runOptions) run(ctx context.Context, items []pipeline.Item, stdout, stderr io.Writer) (err error) {
	var page *os.File
	if o.html != "" {
		if page, err = createPage(o.html); err != nil {
			return err
		}
		defer page.Close()
	}
	c, err := o.prepare(ctx, stderr)
	if err != nil {
		return err
	}
	defer c.Close()
	console := newConsole(stdout, stderr, items, o.asJSON)
	defer console.close()
	session, err := o.open(ctx, c, console)
	if err != nil {
		return err
	}
	defer session.Close()
	printer := &printer{console: console, junit: &o.junit, kept: map[int][]string{},
		output: &report.Output{Dir: o.keeping.out, KeepAll: o.keeping.keep == "all",
			Base: session.Base(), Profile: o.Profile, Recipe: o.recipe, Setting: o.setting()}}
	err = errors.Join(session.RunAll(ctx, items, printer), printer.output.Close())
	if page != nil {
		err = errors.Join(err, writePage(page, printer.folders(), printer.notice(err), console))
	}
	if err != nil {
		return err
	}
	return printer.finish()
}
