package main

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/bench/internal/results"
)

// A job is the measurements that one core makes in a row: a campaign, or each arm's pace on one file system.
type job []results.Setting

// plan orders the work seed by seed, so that a run that is cut short has whole seeds. The paces follow the first seed.
// The arms of a file system run side by side, and take turns to be first, so that a drift of the machine hits all.
func plan(o options, digests map[results.Arm]string) (jobs []job) {
	setting := func(arm results.Arm, fs string) results.Setting {
		return results.Setting{Arm: arm, FS: fs, Binary: digests[arm], Kernel: o.kernel, Accel: o.accel}
	}
	var paces []job
	for _, fs := range o.systems {
		var pace job
		for _, arm := range []results.Arm{results.Baseline, results.Current} {
			if o.pace > 0 && slices.Contains(o.arms, arm) {
				s := setting(arm, fs)
				s.Corpus = o.pace
				pace = append(pace, s)
			}
		}
		paces = append(paces, pace)
	}
	if o.minutes == 0 {
		return paces
	}
	for i, seed := range o.seeds {
		for j, fs := range o.systems {
			for k := range o.arms {
				s := setting(o.arms[(i+j+k)%len(o.arms)], fs)
				s.Seed, s.Budget = seed, o.minutes*60
				jobs = append(jobs, job{s})
			}
		}
		if i == 0 {
			jobs = append(jobs, paces...)
		}
	}
	return jobs
}

// remaining leaves out what has a result, unless that is a failure.
// It refuses to add to results of another setting, since the tables would mix the two.
func remaining(jobs []job, have []results.Result) (left []job, err error) {
	for _, j := range jobs {
		var rest job
		for _, s := range j {
			finished := false
			for _, r := range have {
				if r.Failure != "" {
					continue
				}
				if difference := conflict(r.Setting, s); difference != "" {
					return nil, fmt.Errorf("results/%s.json has %s: give the same, remove it, or choose another -out",
						r.Name(), difference)
				}
				finished = finished || r.Setting == s
			}
			if !finished {
				rest = append(rest, s)
			}
		}
		if len(rest) > 0 {
			left = append(left, rest)
		}
	}
	return left, nil
}

// conflict says what keeps the result of an old setting from standing beside that of a planned one, if anything.
func conflict(old, planned results.Setting) string {
	sameBinary := (old.Arm == results.Baseline) == (planned.Arm == results.Baseline)
	sameKind := (old.Corpus == 0) == (planned.Corpus == 0)
	switch {
	case sameBinary && old.Binary != planned.Binary:
		return "another binary, which is kept as bin/" + old.Binary
	case old.Kernel != planned.Kernel || old.Accel != planned.Accel:
		return fmt.Sprintf("-kernel %q and -accel %q", old.Kernel, old.Accel)
	case sameKind && old.Budget != planned.Budget:
		return fmt.Sprint("-minutes ", old.Budget/60)
	case sameKind && old.Corpus != planned.Corpus:
		return fmt.Sprint("-pace ", old.Corpus)
	}
	return ""
}
