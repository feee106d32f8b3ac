package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/report/logstates"
	"github.com/powercut/powercut/internal/usage"
)

func newStatesCommand() *cobra.Command {
	var (
		opts   logstates.Options
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "states LOG --base IMAGE --out DIR",
		Short: "Turn a dm-log-writes log into crash images",
		Long: `Turn a dm-log-writes log, the kernel's or QEMU's, into crash images: the disk after each
write, in the middle of each write of several blocks, and with up to --lose unflushed writes
lost. Equal states are kept once. Each is a folder in DIR whose crash.qcow2 plain QEMU can
use, and DIR/states.jsonl says for each where the power failed and what was lost.

With --check, a shell command of yours judges each state. It gets a copy of the image, which it may
change, as $1 and $POWERCUT_IMAGE, and exits with 0 if the state is good.

Exit codes: 0 done, 1 some state failed the check, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: "  powercut states writes.log --base before.img --out states --lose 1",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkStatesUsage(args, opts); err != nil {
				return usage.Wrap(err)
			}
			opts.Log, opts.Progress = args[0], statesProgress(cmd.ErrOrStderr())
			c, err := cache.Open()
			if err != nil {
				return err
			}
			defer func() { _ = c.Close() }() // never fails
			sum, err := logstates.Run(cmd.Context(), c, opts)
			if usage.Is(err) {
				return usage.Wrap(err)
			}
			if err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(sum)
			} else {
				_, err = io.WriteString(cmd.OutOrStdout(), describeStates(sum, opts))
			}
			if err == nil && len(sum.Failed) > 0 {
				return exitCode(exitFindings)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Base, "base", "",
		"the raw or qcow2 `IMAGE` of the disk before the log's first entry; never changed")
	flags.StringVar(&opts.Out, "out", "", "keep the states in `DIR`")
	flags.IntVar(&opts.Lose, "lose", 0, "also keep states in which up to `K` unflushed writes are lost")
	flags.IntVar(&opts.Budget, "budget", 10000, "keep at most `N` states beyond the in-order ones")
	flags.StringVar(&opts.Check, "check", "", "judge each state with this shell `COMMAND`")
	flags.DurationVar(&opts.Timeout, "timeout", 10*time.Minute, "a check that takes longer has failed")
	flags.BoolVar(&asJSON, "json", false, "print the summary as one JSON object")
	return cmd
}

func checkStatesUsage(args []string, opts logstates.Options) error {
	switch {
	case len(args) != 1:
		return fmt.Errorf("states takes one log, not %d: powercut states LOG --base IMAGE --out DIR", len(args))
	case opts.Base == "":
		return errors.New("--base is missing: name the image of the disk as it was before the log's first entry")
	case opts.Out == "":
		return errors.New("--out is missing: name a folder for the states")
	case opts.Lose < 0:
		return fmt.Errorf("--lose is %d, and must be 0 or more", opts.Lose)
	case opts.Timeout <= 0:
		return fmt.Errorf("--timeout is %v, and must be more than 0", opts.Timeout)
	case opts.Budget < 0:
		return fmt.Errorf("--budget is %d, and must be 0 or more", opts.Budget)
	}
	return nil
}

// statesProgress prints a line every few seconds, and so none for a short run.
func statesProgress(w io.Writer) func(kept int) {
	last := time.Now()
	return func(kept int) {
		if time.Since(last) >= 3*time.Second {
			last = time.Now()
			_, _ = fmt.Fprintf(w, "%d states kept so far\n", kept)
		}
	}
}

func describeStates(sum logstates.Summary, opts logstates.Options) string {
	var b strings.Builder
	fmt.Fprintf(&b, "log       writes %d, discards %d, flushes %d, marks %d\n",
		sum.Writes, sum.Discards, sum.Flushes, sum.Marks)
	if sum.CutOff > 0 {
		fmt.Fprintf(&b, "cut off   %d entries, which the log counts after its last whole one\n", sum.CutOff)
	}
	fmt.Fprintf(&b, "kept      %d of %d states, as %s: %d in order, %d with writes lost\n",
		sum.Kept, sum.States, sum.Storage, sum.InOrder, sum.Kept-sum.InOrder)
	if sum.Duplicates > 0 {
		fmt.Fprintf(&b, "equal     %d, each to a kept state\n", sum.Duplicates)
	}
	if sum.LeftOut.Sign() > 0 {
		fmt.Fprintf(&b, "left out  %d, beyond --budget %d\n", sum.LeftOut, opts.Budget)
	}
	if sum.Checked > 0 {
		fmt.Fprintf(&b, "checked   %d, of which %d failed\n", sum.Checked, len(sum.Failed))
	}
	const shown = 10
	for _, dir := range sum.Failed[:min(len(sum.Failed), shown)] {
		fmt.Fprintf(&b, "failed    %s\n", filepath.Join(dir, logstates.CheckOutput))
	}
	fmt.Fprintf(&b, "index     %s\n", sum.Index)
	return b.String()
}
