package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/statex"
)

// programTimeout leaves room for a program whose files come over 9p, under emulation.
const programTimeout = time.Minute

// programBudget is for each of the two runs.
const programBudget = 40

type appOptions struct {
	target
	keeping keeping
	program app.Program
	html    string
}

func newAppCommand() *cobra.Command {
	o := appOptions{target: newTarget()}
	o.Programs, o.Timeout, o.Budget = true, programTimeout, programBudget
	cmd := &cobra.Command{
		Use:   "app --fs NAME [--setup CMD] [--check CMD] -- PROGRAM ARG…",
		Short: "Cut the power under a real program",
		Long: `Run a program of this machine in a guest, with the file system under test as its working folder,
and say whether a power failure can lose its data. It sees this machine's files read-only, and no network.

With no --check, a state is reported if it lacks 32 bytes or more of each tree that the program had after
a metadata operation. A check is given what the program had printed before the cut, on standard input and
in the file $POWERCUT_PRINTED, and passes by exiting with 0.

Exit codes: 0 nothing found, 1 findings, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: `  powercut app --fs ext4 --setup 'seq 9999 | shuf > data' -- sort data -o data
  powercut app --fs btrfs --setup ./setup.sh --check ./check.sh -- ./commit.sh`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.read(args); err != nil {
				return usageError{err}
			}
			if input, err := os.Stdin.Stat(); err == nil && input.Mode().IsRegular() && input.Size() > 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "note: the program does not get this standard input; redirect inside the command: -- sh -c 'PROGRAM < /path/to/file'")
			}
			return o.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false) // all from the program's name on is the program's
	f.StringVar(&o.program.Setup, "setup", "", "a shell command `CMD` that makes the files which the program starts with")
	f.StringVar(&o.program.Check, "check", "", "a shell command `CMD` that judges each recovered state")
	o.addFlags(f)
	o.keeping.addFlags(f)
	f.StringVar(&o.html, "html", "", "also write the findings' pages to `FILE`")
	f.Lookup("timeout").Usage = "the program, --setup or --check has hung if it runs for this long"
	f.Lookup("budget").Usage = "at most `N` recoveries per run beyond the in-order states"
	f.Lookup("oracle").Hidden = true
	return cmd
}

func (o *appOptions) read(args []string) (err error) {
	switch {
	case len(args) == 0:
		return errors.New("no program is named: powercut app --fs NAME -- PROGRAM ARG…")
	case o.flags.Changed("oracle"):
		return errors.New("--oracle is for workloads; a program is judged by its bytes, or by --check")
	case o.flags.Changed("check") && strings.TrimSpace(o.program.Check) == "":
		return errors.New("--check is empty, and would pass every state")
	}
	for _, arg := range args[1:] {
		flag, _, _ := strings.Cut(arg, "=")
		if name, long := strings.CutPrefix(flag, "--"); long && o.flags.ArgsLenAtDash() < 0 && o.flags.Lookup(name) != nil {
			return fmt.Errorf("%s comes after the program, which would get it; put powercut's flags first, then --, then the program", flag)
		}
	}
	o.program.Args = args
	if o.program.Dir, err = os.Getwd(); err != nil {
		return err
	}
	_, err = o.program.Executable()
	if err := errors.Join(o.load(), o.keeping.check(), err); err != nil {
		return err
	}
	if o.Profile.OnlySynced {
		return fmt.Errorf("%s promises nothing between two syncs (its spec has only_synced), so no program can be safe on it", o.Profile.Name)
	}
	return nil
}

func (o *appOptions) run(ctx context.Context, stdout, stderr io.Writer) error {
	item := pipeline.Item{Name: o.program.Name()}
	b := batch{&o.target, o.keeping, o.html, &junitFile{}, []pipeline.Item{item}, []string{o.Profile.Name}}
	return b.run(ctx, stdout, stderr, func(c *cache.Cache, p *printer) error {
		session, err := o.open(ctx, c, p.console)
		if err != nil {
			return err
		}
		defer session.Close()
		p.output = o.keeping.output(&o.target, session)
		return errors.Join(o.test(ctx, session, item, p), p.output.Close())
	})
}

func (o *appOptions) test(ctx context.Context, session *pipeline.Session, item pipeline.Item, p *printer) error {
	p.Progress(0, statex.Progress{})
	if o.program.Setup != "" {
		if session, item.Err = session.SetUp(ctx, o.program); item.Err == nil {
			defer session.Base().Close()
			p.output.Base = session.Base()
		}
	}
	if item.Err == nil {
		progress := func(so statex.Progress) { p.Progress(0, so) }
		item.Result, item.Err = session.RunProgram(ctx, o.program, o.Jobs, progress)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("testing %s: %w", item.Name, ctx.Err())
	}
	return p.Done(ctx, 0, item)
}
