package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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
	// Out is the folder for the findings of Run, Incoming for those of Triage.
	Out, Incoming string
	KeepAll       bool // for Run; see report.Output

	session *pipeline.Session // with the user's options and no variant
	log     logrus.FieldLogger
	signal  coverage.Signal
	mu      sync.Mutex
	stages  map[Variant]*stage
}

// A stage is a session, and where its findings go.
type stage struct {
	session *pipeline.Session
	output  map[Task]*report.Output
	namer   *generator.Generator
}

func (r *Runner) newStage(session *pipeline.Session, profile *specs.Profile, recipe report.Recipe, namer *generator.Generator) *stage {
	output := func(dir string, all bool) *report.Output {
		return &report.Output{Dir: dir, KeepAll: all, Base: session.Base(), Setting: r.Setting, Profile: profile, Recipe: recipe, Programs: r.Programs}
	}
	return &stage{session, map[Task]*report.Output{Run: output(r.Out, r.KeepAll), Triage: output(r.Incoming, false)}, namer}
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
	for _, s := range r.stages {
		err = errors.Join(err, r.release(s))
	}
	return err
}

func (r *Runner) release(s *stage) error {
	if s.session.Base() != r.session.Base() {
		defer s.session.Base().Close()
	}
	return errors.Join(s.output[Run].Close(), s.output[Triage].Close())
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

func (r *Runner) stage(ctx context.Context, v Variant) (*stage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.stages[v]; s != nil {
		return s, nil
	}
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
	if r.stages == nil {
		r.stages = map[Variant]*stage{}
	}
	recipe.MkfsOpts, recipe.MountOpts = options.Mkfs, options.Mount
	r.stages[v] = r.newStage(session, profile, recipe, namer)
	return r.stages[v], nil
}

// Do implements Executor.
func (r *Runner) Do(ctx context.Context, job Job) (Outcome, error) {
	x := &execution{Runner: r, job: job, outcome: Outcome{Input: job.Input, Signal: r.signal, Accel: r.Setting.Accel}}
	var err error
	switch job.Task {
	case Screen, Run:
		err = x.explore(ctx, job.Input)
	case Triage:
		err = x.triage(ctx)
	default:
		err = fmt.Errorf("unknown task %q", job.Task)
	}
	switch {
	case ctx.Err() != nil:
		return Outcome{}, context.Cause(ctx)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return Outcome{}, err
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
	s, err := x.stage(ctx, in.Variant)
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
	recipe := s.output[Run].Recipe
	recipe.BaseOps = in.Base
	derived := x.newStage(session, s.output[Run].Profile, recipe, s.namer)
	return errors.Join(use(derived), x.release(derived))
}

// run is Session.Run, with the coverage and the counts noted.
func (x *execution) run(ctx context.Context, s *stage, w *workload.Workload, effort pipeline.Effort) (*pipeline.Result, error) {
	result, err := s.session.With(effort).Run(ctx, w, 1, nil)
	x.outcome.Hits = append(x.outcome.Hits, result.Hits...)
	x.outcome.Needed, x.outcome.Resumed = x.outcome.Needed+len(w.Ops), x.outcome.Resumed+result.Resumed
	return result, err
}

func (x *execution) explore(ctx context.Context, in Input) error {
	w, err := x.parse(in.Text)
	if err != nil {
		return err
	}
	err = x.on(ctx, in, func(s *stage) error {
		effort := x.session.Effort()
		if x.job.Task == Screen {
			effort.Confirm = 0
		}
		result, err := x.run(ctx, s, w, effort)
		if err != nil && len(result.Findings) == 0 {
			return err
		}
		return errors.Join(err, x.conclude(ctx, s, in, result))
	})
	if errors.Is(err, pipeline.ErrBadBase) {
		return x.explore(ctx, x.flatten(in))
	}
	return err
}

// conclude makes a result the job's outcome, and keeps its findings unless it is only screened.
func (x *execution) conclude(ctx context.Context, s *stage, in Input, result *pipeline.Result) (err error) {
	if result.Recording != nil {
		w := &workload.Workload{Name: result.Workload.Name, Ops: slices.Clone(result.Workload.Ops)}
		for i := range w.Ops {
			w.Ops[i].MayFail = !result.Recording.Succeeded(i)
			x.outcome.Operations = append(x.outcome.Operations, Operation{s.namer.Name(w.Ops[i]), !w.Ops[i].MayFail})
		}
		result.Workload = w
	}
	others := in.Base
	if result.Recording == nil {
		others += result.Workload.String()
	}
	if w, err := x.parse(others); err == nil { // there are some
		for _, op := range w.Ops {
			x.outcome.Others = append(x.outcome.Others, Operation{s.namer.Name(op), true})
		}
	}
	if x.job.Task == Screen {
		x.outcome.Verdict = report.NewVerdict(result, make([]string, len(result.Findings)))
	} else {
		x.outcome.Text, x.outcome.Verdict, err = s.output[x.job.Task].Conclude(ctx, result)
	}
	x.outcome.Input, x.outcome.Input.Text = in, result.Workload.String()
	return err
}
