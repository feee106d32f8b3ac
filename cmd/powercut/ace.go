package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/powercut/powercut/internal/campaign"
	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/ace"
	"github.com/powercut/powercut/internal/usage"
)

type aceOptions struct {
	campaignOptions
	bounds  aceBounds
	keeping keeping
	junit   junitFile
	list    string
	count   bool
}

func newAceCommand() *cobra.Command {
	o := aceOptions{campaignOptions: campaignOptions{target: newTarget()}}
	cmd := &cobra.Command{
		Use:   "ace --fs NAME --seq N",
		Short: "Explore and verify every workload within ACE's bounds",
		Long: `Do what run does for each workload of N operations within the bounds of ACE, CrashMonkey's generator.
With --dir it is a campaign: the same command resumes it, and findings are minimised and grouped too.

Exit codes: 0 nothing found, 1 findings, 2 bad usage or input, 3 the tool or its environment failed.`,
		Example: `  powercut ace --fs btrfs --seq 1
  powercut ace --fs btrfs --seq 2 --shard 3/16 --dir seq2-3`,
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := o.read(args)
			if err != nil {
				return usage.Wrap(err)
			}
			return o.run(cmd.Context(), set, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	o.bounds.addFlags(f)
	f.BoolVar(&o.count, "count", false, "only print how many workloads there are")
	f.StringVar(&o.list, "list", "", "only write them as files in `DIR`")
	o.addFlags(f)
	f.BoolVar(&o.Cover, "coverage", false, "measure coverage, as fuzz does")
	o.keeping.addFlags(f)
	o.junit.addFlag(f)
	return cmd
}

func (o *aceOptions) read(args []string) (*ace.Set, error) {
	set, err := o.bounds.set()
	switch {
	case err != nil:
		return nil, err
	case o.knownFile != "" && o.dir == "":
		return nil, errors.New("--known needs --dir, since only a campaign works out the causes of its findings")
	case len(args) == 0 && (o.count || o.list != ""):
		return set, nil
	}
	return set, errors.Join(o.load(args), o.keeping.check())
}

func (o *aceOptions) run(ctx context.Context, set *ace.Set, stdout, stderr io.Writer) error {
	if o.list != "" {
		if _, err := listWorkloads(ctx, set, o.list); err != nil {
			return err
		}
	}
	if o.count || o.list != "" {
		_, err := fmt.Fprintln(stdout, set.Count())
		return err
	}
	return o.junit.during(ctx, "powercut."+o.Profile.Name, func() error { return o.explore(ctx, set, stdout, stderr) })
}

func (o *aceOptions) explore(ctx context.Context, set *ace.Set, stdout, stderr io.Writer) error {
	source := &aceSource{options: o, set: set}
	defer source.close()
	status, err := o.runCampaign(ctx, campaignPlan{name: "ace " + set.String(), total: set.Count(), keeping: o.keeping,
		source: func(line *liveLine) campaign.Source { source.line = line; return source }}, stdout, stderr)
	if status == nil {
		return err
	}
	fmt.Fprint(stderr, status.Text())
	left := set.Count() - status.Done
	if left > 0 {
		fmt.Fprintf(stderr, "%d of the %d workloads have not run\n", left, set.Count())
		o.junit.add(report.Line{Workload: "the rest", Skipped: fmt.Sprint(left, " workloads have not run")}, "")
	}
	switch {
	case err != nil:
		return err
	case status.Failures+status.SetAside > 0:
		return exitCode(exitFailure)
	case status.Refused > 0:
		return exitCode(exitUsage)
	case status.Found() ||
		status.Alarms > 0 && (len(status.Known)+len(status.Withdrawn) == 0 || status.Unreproduced+status.Unsorted > 0):
		return exitCode(exitFindings)
	}
	return nil
}

// An aceSource streams a set's workloads, and prints each verdict as it comes.
type aceSource struct {
	options *aceOptions
	set     *ace.Set
	line    *liveLine

	at   int64 // the number of the workload that next returns next
	next func() (ace.Workload, bool)
	stop func()
}

func (s *aceSource) close() {
	if s.stop != nil {
		s.stop()
	}
}

func (s *aceSource) Plan(number int64, _ []campaign.Entry) (campaign.Plan, bool) {
	if s.next == nil || number != s.at {
		s.close()
		s.next, s.stop = iter.Pull(s.set.All(number))
	}
	w, ok := s.next()
	s.at = number + 1
	return campaign.Plan{Job: work.Job{Task: work.Run, Name: w.Name, Input: work.Input{Text: w.Text}},
		Repeat: w.Repeat}, ok
}

func (s *aceSource) Done(p campaign.Plan, o work.Outcome) error {
	line := report.Line{Workload: p.Job.Name, Setting: s.options.setting(), Error: o.Error, Verdict: o.Verdict}
	text := o.Text
	line.Accel = cmp.Or(o.Accel, line.Accel)
	if p.Repeat {
		line.Skipped = "it equals an earlier workload"
		text = fmt.Sprintf("%s: skipped; %s\n", line.Workload, line.Skipped)
	}
	if o.Error != "" {
		fmt.Fprintf(s.line, "powercut: no verdict on %s: %s\n", line.Workload, report.Printable(o.Error))
	}
	s.options.junit.add(line, text)
	if s.options.asJSON {
		return json.NewEncoder(s.line.stdout).Encode(line)
	}
	_, err := io.WriteString(s.line.stdout, text)
	return err
}
