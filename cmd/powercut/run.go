package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/pipeline"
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

func (o *runOptions) run(ctx context.Context, items []pipeline.Item, stdout, stderr io.Writer) error {
	return batch{&o.target, o.keeping, o.html, &o.junit}.run(ctx, items, stdout, stderr, func(session *pipeline.Session, p *printer) error {
		return session.RunAll(ctx, items, p)
	})
}
