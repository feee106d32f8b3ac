// Groups measures how well a campaign tells bugs apart. Each workload that it is given stands for one bug, and so do
// its mutants that show one of its titles. It triages them all, and compares their causes with and without patterns.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/rig"
)

func main() {
	rig.Main(func(ctx context.Context, r *rig.Rig) error {
		names := flag.String("fs", "btrfs,ext4,xfs,f2fs", "the file systems")
		mutants := flag.Int("mutants", 3, "how many to triage for each workload")
		heldOut := flag.Bool("held-out", false, "also take the bugs that are kept out of all tuning")
		store := flag.String("samples", "", "keep the samples in this `FILE`, and take none again that it has")
		flag.Parse()
		list, err := known.Load()
		if err != nil {
			return err
		}
		s := &sampler{rig: r, mutants: *mutants, heldOut: *heldOut, list: list}
		if s.samples, err = readSamples(*store); err != nil {
			return err
		}
		for name := range strings.SplitSeq(*names, ",") {
			if err = s.sampleAll(ctx, name, flag.Args()); err != nil {
				break
			}
		}
		if err := errors.Join(err, writeSamples(*store, s.samples)); err != nil {
			return err
		}
		printTable(os.Stdout, slices.DeleteFunc(s.samples, func(s sample) bool { return s.HeldOut && !*heldOut }))
		return nil
	})
}

func readSamples(path string) (samples []sample, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return samples, json.Unmarshal(text, &samples)
}

func writeSamples(path string, samples []sample) error {
	text, err := json.Marshal(samples)
	if err != nil || path == "" {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
