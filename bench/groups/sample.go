package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/rig"
	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/workload"
)

// A sample is one workload that shows a bug, with its cause before and after triage.
type sample struct {
	FS, Bug         string
	HeldOut, Mutant bool
	Whole, Minimal  work.Cause
	Text, Minimised string
}

// A sampler collects the samples of one bug after another.
type sampler struct {
	rig     *rig.Rig
	mutants int
	heldOut bool
	list    *known.List
	samples []sample

	runner *work.Runner
}

const (
	// triesAMutant bounds the mutants that are made for each that is wanted. Many lose the bug.
	triesAMutant = 4
	mutations    = 2
)

func bugOf(it engine.Item) string { return strings.TrimSuffix(filepath.Base(it.Name), ".pcw") }

func (s *sampler) isHeldOut(bug string) bool {
	return slices.ContainsFunc(s.list.Bugs, func(b known.Bug) bool { return b.Name == bug && b.HeldOut })
}

// sampleAll takes the workloads among some paths that are meant for a file system.
func (s *sampler) sampleAll(ctx context.Context, fs string, paths []string) (err error) {
	items := slices.DeleteFunc(engine.List(paths), func(it engine.Item) bool {
		done := slices.ContainsFunc(s.samples, func(other sample) bool { return other.Bug == bugOf(it) })
		return done || !slices.Contains(it.Header.FS, fs) || s.isHeldOut(bugOf(it)) && !s.heldOut
	})
	if len(items) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "powercut-groups")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s.runner = &work.Runner{Incoming: dir, Programs: []report.Tool{}}
	if s.runner.Spec, err = s.rig.Specs.Get(fs); err != nil {
		return err
	}
	err = s.rig.OpenRunner(ctx, s.runner, func(c *engine.Config) {
		c.Confirm, c.Budget, c.Histories = 0, 20, history.Rerun{}
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.runner.Close()) }()
	for _, it := range items {
		if err := s.sampleBug(ctx, fs, it.Read(s.runner.Spec.Ioctls())); err != nil {
			return err
		}
	}
	return nil
}

// sampleBug takes a workload, and then its mutants.
func (s *sampler) sampleBug(ctx context.Context, fs string, it engine.Item) error {
	if it.Err != nil {
		return it.Err
	}
	options := s.runner.Spec.OptionsFrom(it.Header)
	in := work.Input{Variant: work.Variant{Mkfs: options.Mkfs, Mount: options.Mount, Disks: options.Disks},
		Text: it.Workload.String()}
	outcome, err := s.runner.Do(ctx, work.Job{Task: work.Screen, Name: it.Name, Input: in, Depth: work.Deep})
	if err != nil {
		return err
	}
	var titles []string
	for _, symptom := range outcome.Symptoms() {
		titles = append(titles, symptom.Title)
	}
	kind := sample{FS: fs, Bug: bugOf(it), HeldOut: s.isHeldOut(bugOf(it))}
	if taken, err := s.take(ctx, kind, outcome, titles); err != nil || !taken {
		fmt.Fprintf(os.Stderr, "%s: left out, since it shows nothing twice here\n", kind.Bug)
		return err
	}
	profile, err := s.runner.Spec.Profile(options)
	if err != nil {
		return err
	}
	g, err := generator.New(s.runner.Spec, profile, []string{"-ioctl"})
	if err != nil {
		return err
	}
	kind.Mutant = true
	for try, wanted := 0, s.mutants; wanted > 0 && try < triesAMutant*s.mutants; try++ {
		in.Text = mutate(g, it.Workload, uint64(try)).String()
		// With its titles among the crowded ones, a suspect is left to triage.
		outcome, err := s.runner.Do(ctx, work.Job{Task: work.Screen, Name: it.Name, Input: in, Crowded: titles})
		if err != nil {
			return err
		}
		taken, err := s.take(ctx, kind, outcome, titles)
		if err != nil {
			return err
		}
		if taken {
			wanted--
		}
	}
	return nil
}

// relative returns other operations that do much the same as op, so that a mutant may reach its bug in another way.
func relative(random *rand.Rand, all []workload.Op, op workload.Op) []workload.Op {
	path := cmp.Or(all[random.IntN(len(all))].Path, ".")
	forms := [][]workload.Op{{op}}
	switch op.Verb {
	case workload.Creat:
		forms = [][]workload.Op{{{Verb: workload.Append, Path: op.Path, Length: 100}},
			{{Verb: workload.Creat, Path: "early"}, {Verb: workload.Rename, Path: "early", Dest: op.Path}}}
	case workload.Rename:
		forms = [][]workload.Op{{{Verb: workload.Link, Path: op.Path, Dest: "via"},
			{Verb: workload.Unlink, Path: op.Path}, {Verb: workload.Rename, Path: "via", Dest: op.Dest}}}
	case workload.Sync, workload.Fsync:
		forms = [][]workload.Op{{{Verb: workload.Fsync, Path: path}}, {{Verb: workload.Fdatasync, Path: path}}}
	}
	return forms[random.IntN(len(forms))]
}

// mutate replaces one operation with a relative, and then mutates as a campaign does.
func mutate(g *generator.Generator, w *workload.Workload, seed uint64) *workload.Workload {
	random := rand.New(rand.NewPCG(seed, 0))
	w = &workload.Workload{Ops: slices.Clone(w.Ops)}
	i := random.IntN(len(w.Ops))
	w.Ops = slices.Replace(w.Ops, i, i+1, relative(random, w.Ops, w.Ops[i])...)
	for range mutations {
		w = g.Mutate(random, nil, w, nil)
	}
	return w
}

// take triages the first finding of an outcome that has one of some titles, and adds it as a sample like kind.
func (s *sampler) take(ctx context.Context, kind sample, outcome work.Outcome, titles []string) (bool, error) {
	i := slices.IndexFunc(outcome.Symptoms(), func(s work.Symptom) bool { return slices.Contains(titles, s.Title) })
	if i < 0 {
		return false, nil
	}
	kind.Whole, kind.Text = outcome.Causes()[i], outcome.Input.Text
	minimal, err := s.runner.Do(ctx, work.Job{Task: work.Triage, Name: work.MinimisedName, Input: outcome.Input,
		Sought: kind.Whole.Symptom, Site: outcome.Clues[i].Site})
	if err != nil || len(minimal.Symptoms()) == 0 {
		return false, err
	}
	kind.Minimal, kind.Minimised = minimal.Causes()[0].Minimal().Without(kind.Whole.Ingredients), minimal.Input.Text
	s.samples = append(s.samples, kind)
	fmt.Fprintf(os.Stderr, "%s: %d operations, of which %d are needed\n",
		kind.Bug, strings.Count(kind.Text, "\n"), strings.Count(kind.Minimised, "\n"))
	return true, nil
}
