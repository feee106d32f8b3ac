package speccheck

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

const (
	attempts    = 6  // workloads for each call, since its arguments are random
	trialLength = 12 // operations in each
)

// A callTrial tries a spec's ioctls and commands in workloads that the generator makes for each.
type callTrial struct {
	*Check
	worked map[string]bool
	failed map[string]failure // the last of each
}

type failure struct {
	errno syscall.Errno
	text  string
}

// tryCalls tries each call with the spec's own options, or else with the first variant that allows it.
func (c *Check) tryCalls(ctx context.Context, s *engine.Setup) ([]Step, error) {
	g := c.Spec.Generation()
	var names, never []string
	for _, call := range g.Calls {
		if names = append(names, call.Name); call.Weight == 0 {
			never = append(never, call.Name)
		}
	}
	for _, action := range g.Actions {
		if !action.Available(c.Profile) {
			continue
		}
		if names = append(names, action.Name); action.Weight == 0 {
			never = append(never, action.Name)
		}
	}
	t := &callTrial{Check: c, worked: map[string]bool{}, failed: map[string]failure{}}
	wanted := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(never, name) })
	if err := t.tryWith(ctx, s, c.Profile, wanted); err != nil {
		return nil, err
	}
	for _, variant := range g.Variants {
		if err := t.tryVariant(ctx, s, variant, wanted); err != nil {
			return nil, fmt.Errorf("with the variant %q: %w", strings.TrimSpace(variant.Mkfs+" "+variant.Mount), err)
		}
	}
	return t.steps(names, never), nil
}

func (t *callTrial) tryVariant(ctx context.Context, s *engine.Setup, variant specs.Options, names []string) error {
	if t.Image != "" && variant.Mkfs != "" {
		return nil
	}
	profile, err := t.Spec.Profile(specs.Options{Mkfs: t.Options.Mkfs + " " + variant.Mkfs,
		Mount: t.Options.Mount + "," + variant.Mount, Disks: t.Options.Disks})
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, unavailable := generator.New(t.Spec, profile, []string{name})
		return t.worked[name] || t.failed[name].errno != 0 || unavailable != nil
	})
	if len(names) == 0 {
		return nil
	}
	varied := *s
	if varied.Target, err = s.Target.Vary(ctx, s.Pool, profile); err != nil {
		return err
	}
	defer varied.Target.Close()
	return t.tryWith(ctx, &varied, profile, names)
}

func (t *callTrial) tryWith(ctx context.Context, s *engine.Setup, profile *specs.Profile, names []string) error {
	for _, name := range names {
		g, unavailable := generator.New(t.Spec, profile, []string{name})
		for seed := uint64(0); unavailable == nil && seed < attempts && !t.worked[name]; seed++ {
			if err := t.run(ctx, s, g, g.Generate(rand.New(rand.NewPCG(seed, 0)), nil, trialLength)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (t *callTrial) run(ctx context.Context, s *engine.Setup, g *generator.Generator, w *workload.Workload) error {
	errnos, err := record.Errnos(ctx, s.Pool, s.Target, w)
	if err != nil {
		return err
	}
	for i, op := range w.Ops {
		name := g.Name(op)
		if op.MayFail = false; op.Call == nil || t.worked[name] {
			continue
		}
		if t.worked[name] = errnos[i] == 0; t.worked[name] || t.failed[name].errno == errnos[i] {
			continue
		}
		f := failure{errnos[i], fmt.Sprintf("%.200s fails with %s (%v)", op, unix.ErrnoName(errnos[i]), errnos[i])}
		if op.Call.Program != nil {
			// Only an operation that must succeed has its program's words kept.
			_, err := record.Errnos(ctx, s.Pool, s.Target, &workload.Workload{Ops: append(slices.Clone(w.Ops[:i]), op)})
			if opErr, ok := errors.AsType[*record.OpError](err); ok {
				f.text = fmt.Sprintf("%.200s fails (%s)", op, opErr.Ending)
			} else if err != nil {
				return err
			}
		}
		t.failed[name] = f
	}
	return nil
}

// steps fails a call that the kernel does not know or cannot read, and a command that never worked. Any
// other error may be due to the arguments that chance gave it, or to the kernel's configuration.
func (t *callTrial) steps(names, never []string) (steps []Step) {
	unvetted := t.Spec.Unvetted()
	isUnvetted := func(name string) bool { return slices.Contains(unvetted, name) }
	names, never = slices.DeleteFunc(names, isUnvetted), slices.DeleteFunc(never, isUnvetted)
	var untried []string
	working := 0
	for _, name := range names {
		switch f := t.failed[name]; {
		case t.worked[name]:
			working++
		case slices.Contains(never, name):
		case f.errno == 0:
			untried = append(untried, name)
		case f.errno == unix.ENOTTY:
			steps = append(steps, Step{Status: Failed, Lacks: []string{name},
				Detail: f.text + "\nthis kernel does not know the request: check its number, or add " + name + " to lacks"})
		case f.errno == unix.EFAULT || f.errno == unix.ECANCELED:
			steps = append(steps, Step{Status: Failed, Detail: f.text})
		default:
			steps = append(steps, Step{Status: Note,
				Detail: fmt.Sprintf("no success in %d workloads: %s", attempts, f.text)})
		}
	}
	if len(untried) > 0 {
		steps = append(steps, Step{Status: Note,
			Detail: "not tried, since no generated workload has them with these options: " + strings.Join(untried, ", ")})
	}
	summary := Step{Status: OK, Detail: fmt.Sprintf("%d of %d ioctls and commands work", working, len(names))}
	if len(unvetted) > 0 {
		steps = append(steps, Step{Status: Note, Detail: "not tried, and generated only where --ops names them, " +
			"until spec.toml has an [[ioctl]] table for each: " + strings.Join(unvetted, ", ")})
	}
	if never = slices.DeleteFunc(never, func(name string) bool { return t.worked[name] }); len(never) > 0 {
		summary.Detail += "; not tried, as lacking or of weight 0: " + strings.Join(never, ", ")
	}
	if len(names) == 0 {
		summary.Detail = "the spec has none"
		if len(unvetted) > 0 {
			summary.Detail += " to try"
		}
	}
	if slices.ContainsFunc(steps, func(s Step) bool { return s.Status == Failed }) {
		summary.Status = Note
	}
	return append([]Step{summary}, steps...)
}
