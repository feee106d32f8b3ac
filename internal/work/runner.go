package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/internal/generator"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// Runner is the Executor that uses this machine's guests.
type Runner struct {
	Spec     *specs.Spec
	Recipe   report.Recipe
	Setting  report.Setting
	Programs []report.Tool // see report.Output
	// Out is the folder for the findings of Run, Incoming for all others.
	Out, Incoming string
	KeepAll       bool // for Run; see report.Output

	session *pipeline.Session // with the user's options and no variant
	log     logrus.FieldLogger
	signal  coverage.Signal
	stages  stages
}

func (r *Runner) newStage(session *pipeline.Session, profile *specs.Profile, recipe report.Recipe, namer *generator.Generator) *stage {
	output := func(dir string, all bool) *report.Output {
		return &report.Output{Dir: dir, KeepAll: all, Base: session.Base(), Setting: r.Setting, Profile: profile, Recipe: recipe, Programs: r.Programs}
	}
	return &stage{session, output(r.Out, r.KeepAll), output(r.Incoming, false), namer}
}

// unusable is the error of a variant that does not work.
type unusable struct{ error }

// Open starts the guests.
func (r *Runner) Open(ctx context.Context, c *cache.Cache, config pipeline.Config) (err error) {
	r.log = config.Log
	if r.session, err = pipeline.Open(ctx, c, config); err != nil || !config.Cover {
		return err
	}
	if r.signal, err = r.session.Signal(ctx); err != nil {
		r.session.Close()
	}
	return err
}

// Signal is what coverage is measured by, if it is.
func (r *Runner) Signal() coverage.Signal { return r.signal }

// Close ends the guests.
func (r *Runner) Close() (err error) {
	defer r.session.Close()
	for _, s := range r.stages.all() {
		err = errors.Join(err, r.release(s))
	}
	return err
}

func (r *Runner) release(s *stage) error {
	if s.session.Base() != r.session.Base() {
		defer s.session.Base().Close()
	}
	return errors.Join(s.out.Close(), s.incoming.Close())
}

// Options returns the user's options after those of a variant, so that the user's win.
func (v Variant) Options(user report.Recipe) specs.Options {
	join := func(first, separator, second string) string {
		if first == "" || second == "" {
			separator = ""
		}
		return first + separator + second
	}
	return specs.Options{Mkfs: join(v.Mkfs, " ", user.MkfsOpts), Mount: join(v.Mount, ",", user.MountOpts), Recover: user.RecoverOpts}
}

func (r *Runner) prepare(ctx context.Context, v Variant) (*stage, error) {
	options, session, recipe := v.Options(r.Recipe), r.session, r.Recipe
	profile, err := r.Spec.Profile(options)
	if err != nil {
		return nil, unusable{err}
	}
	if v != (Variant{}) {
		if session, err = session.Vary(ctx, profile); errors.As(err, new(pipeline.InputError)) {
			return nil, unusable{err}
		} else if err != nil {
			return nil, err
		}
	}
	namer, err := generator.New(r.Spec, profile, nil)
	if err != nil {
		return nil, err
	}
	recipe.MkfsOpts, recipe.MountOpts = options.Mkfs, options.Mount
	return r.newStage(session, profile, recipe, namer), nil
}

// Do implements Executor.
func (r *Runner) Do(ctx context.Context, job Job) (Outcome, error) {
	x := &execution{Runner: r, job: job, outcome: Outcome{Input: job.Input, Signal: r.signal, Accel: r.Setting.Accel}}
	var err error
	switch job.Task {
	case Screen, Run:
		err = x.explore(ctx, job.Input)
	case Triage, Recheck:
		err = x.triage(ctx)
	default:
		err = fmt.Errorf("unknown task %q", job.Task)
	}
	x.detour(Input{}, r.session.SetUpHits())
	switch {
	case DiskFull(err):
		return Outcome{}, err
	case ctx.Err() != nil:
		return Outcome{}, context.Cause(ctx)
	case err == nil:
		return x.outcome, nil
	case errors.As(err, new(unusable)):
		x.outcome.Trouble = Unusable
	case refused(err):
		x.outcome.Trouble = Refused
	default:
		x.outcome.Trouble = Failed
	}
	x.outcome.Error = err.Error()
	return x.outcome, nil
}

// DiskFull says whether an error comes of a disk or a quota that is used up.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func refused(err error) bool { return errors.As(err, new(pipeline.InputError)) }

// An execution is one call of Do.
type execution struct {
	*Runner
	job     Job
	outcome Outcome
}

func (x *execution) parse(text string) (*workload.Workload, error) {
	w, err := workload.Parse(x.job.Name, []byte(text), x.Spec.Ioctls())
	if err != nil {
		return nil, pipeline.InputError{Err: err}
	}
	return w, nil
}

// on calls use with the stage that an input starts from.
func (x *execution) on(ctx context.Context, in Input, use func(*stage) error) error {
	s, err := x.stages.get(ctx, in.Variant, x.prepare)
	if err != nil {
		return err
	}
	if in.Base == "" {
		return use(s)
	}
	base, err := x.parse(in.Base)
	if err != nil {
		return err
	}
	session, err := s.session.After(ctx, base.Ops)
	if err != nil {
		return err
	}
	recipe := s.out.Recipe
	recipe.BaseOps = in.Base
	derived := x.newStage(session, s.out.Profile, recipe, s.namer)
	return errors.Join(use(derived), x.release(derived))
}

// run is Session.Run for the workload of an input, with the coverage and the counts noted.
func (x *execution) run(ctx context.Context, s *stage, in Input, effort pipeline.Effort) (*pipeline.Result, error) {
	w, err := x.parse(in.Text)
	if err != nil {
		return &pipeline.Result{}, err
	}
	result, err := s.session.With(effort).Run(ctx, w, 1, nil)
	x.outcome.Needed += len(w.Ops)
	x.outcome.Resumed += result.Resumed
	switch {
	case err != nil || result.Recording == nil:
		x.session.Release(result.Hits)
		x.detour(Input{}, result.Hits)
	case x.job.Task.Seeks():
		in.Text = asRun(result).String()
		x.detour(in, result.Hits)
	default:
		x.outcome.Hits = append(x.outcome.Hits, result.Hits...)
	}
	return result, err
}

func (x *execution) detour(in Input, hits []coverage.Hit) {
	if len(hits) > 0 {
		x.outcome.Detours = append(x.outcome.Detours, Detour{in, hits})
	}
}

// pursue confirms one finding of a result on the recording that showed it. The result that it returns has no other.
func (x *execution) pursue(ctx context.Context, s *stage, result *pipeline.Result, i int) (*pipeline.Result, error) {
	pursued, err := s.session.Pursue(ctx, result, result.Findings[i])
	x.session.Release(pursued.Hits)
	x.detour(Input{}, pursued.Hits)
	return pursued, err
}

func stands(pursued *pipeline.Result) bool {
	return Stands(report.NewVerdict(pursued, []string{""}).Findings[0])
}

func (x *execution) explore(ctx context.Context, in Input) error {
	err := x.on(ctx, in, func(s *stage) error {
		effort := x.session.Effort()
		if x.job.Task == Screen {
			effort.Confirm = 0
		}
		result, err := x.run(ctx, s, in, effort)
		if err != nil && len(result.Findings) == 0 {
			return err
		}
		x.describe(s, in, result)
		if x.job.Task == Run {
			return errors.Join(err, x.keep(ctx, s.out, result))
		}
		x.outcome.Verdict = report.NewVerdict(result, make([]string, len(result.Findings)))
		if err != nil {
			return err
		}
		return x.keepNews(ctx, s, result)
	})
	if errors.Is(err, pipeline.ErrBadBase) {
		return x.explore(ctx, x.flatten(in))
	}
	return err
}

// keepNews confirms and keeps the finding of a Screen that is to be triaged, since no later recording may have it.
func (x *execution) keepNews(ctx context.Context, s *stage, result *pipeline.Result) error {
	i := slices.IndexFunc(x.outcome.Causes(), x.job.isNews)
	if i < 0 {
		return nil
	}
	pursued, err := x.pursue(ctx, s, result, i)
	if err != nil || !stands(pursued) {
		return err
	}
	_, verdict, err := s.incoming.Conclude(ctx, pursued)
	if err == nil {
		x.outcome.Verdict.Findings[i] = verdict.Findings[0]
	}
	return err
}

func (j Job) isNews(cause Cause) bool {
	explained := slices.ContainsFunc(j.Grouped, func(known Cause) bool { return known.Explains(cause) })
	return !explained && !slices.Contains(j.Crowded, cause.Title)
}

// keep makes a result the job's verdict, with a folder for each finding.
func (x *execution) keep(ctx context.Context, to *report.Output, result *pipeline.Result) (err error) {
	x.outcome.Text, x.outcome.Verdict, err = to.Conclude(ctx, result)
	return err
}

// asRun returns a result's workload, in which only the operations that failed have a "?".
func asRun(result *pipeline.Result) *workload.Workload {
	w := *result.Workload
	w.Ops = slices.Clone(w.Ops)
	for i := range w.Ops {
		w.Ops[i].MayFail = !result.Recording.Succeeded(i)
	}
	return &w
}

// describe notes in the outcome what has run.
func (x *execution) describe(s *stage, in Input, result *pipeline.Result) {
	others := in.Base
	if result.Recording == nil {
		others += result.Workload.String()
	} else {
		result.Workload = asRun(result)
		for _, op := range result.Workload.Ops {
			x.outcome.Operations = append(x.outcome.Operations, Operation{s.namer.Name(op), !op.MayFail})
		}
	}
	if w, err := x.parse(others); err == nil { // there are some
		for _, op := range w.Ops {
			x.outcome.Others = append(x.outcome.Others, Operation{s.namer.Name(op), true})
		}
	}
	x.outcome.Input, x.outcome.Input.Text = in, result.Workload.String()
}
