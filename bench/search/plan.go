package main

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/bench/internal/results"
)

// plan orders the campaigns seed by seed, so that a run that is cut short has whole seeds.
// The arms of a file system run side by side, and take turns to be first, so that a drift of the machine hits all.
func plan(o options, digests map[results.Arm]string) (all []results.Setting) {
	for i, seed := range o.seeds {
		for j, fs := range o.systems {
			for k := range o.arms {
				arm := o.arms[(i+j+k)%len(o.arms)]
				all = append(all, results.Setting{Arm: arm, FS: fs, Seed: seed, Binary: digests[arm],
					Kernel: o.kernel, Accel: o.accel, Budget: o.minutes * 60})
			}
		}
	}
	return all
}

// remaining leaves out what has a result, unless that is a failure.
// It refuses to add to results of another setting, since the tables would mix the two.
func remaining(planned []results.Setting, have []results.Result) (left []results.Setting, err error) {
	for _, s := range planned {
		replaces := func(r results.Result) bool { return r.Failure != "" && r.Name() == s.Name() }
		have = slices.DeleteFunc(slices.Clone(have), replaces)
	}
	for _, s := range planned {
		for _, r := range have {
			if difference := conflict(r.Setting, s); difference != "" {
				return nil, fmt.Errorf("results/%s.json has %s: give the same, remove it, or choose another -out",
					r.Name(), difference)
			}
		}
		if !slices.ContainsFunc(have, func(r results.Result) bool { return r.Setting == s }) {
			left = append(left, s)
		}
	}
	return left, nil
}

// conflict says what keeps the result of an old setting from standing beside that of a planned one, if anything.
func conflict(old, planned results.Setting) string {
	sameBinary := (old.Arm == results.Baseline) == (planned.Arm == results.Baseline)
	switch {
	case sameBinary && old.Binary != planned.Binary:
		return "another binary, which is kept as bin/" + old.Binary
	case old.Kernel != planned.Kernel || old.Accel != planned.Accel:
		return fmt.Sprintf("-kernel %q and -accel %q", old.Kernel, old.Accel)
	case old.Budget != planned.Budget:
		return fmt.Sprint("-minutes ", old.Budget/60)
	}
	return ""
}
