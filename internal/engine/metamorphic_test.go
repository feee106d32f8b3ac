package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/verifier"
)

// A speedUp is a set of the means that must not change a verdict.
type speedUp struct {
	prune     bool
	histories string
	jobs      int
}

const seeds, operations = 8, 6

// run decides every state of some random workloads, from a first seed on.
func (s speedUp) run(t *testing.T, k *fake.Kernel, first uint64) (results []*engine.Result) {
	t.Helper()
	c, config := enginetest.Cache(t), enginetest.Config(k, enginetest.Profile(t, enginetest.Spec(t, ""), ""))
	config.NoPrune, config.Jobs, config.Workers, config.Confirm = !s.prune, s.jobs, s.jobs, 0
	config.Histories = map[string]history.Source{
		"rerun": history.Rerun{}, "cached": history.Cached{Cache: c}, "prefixes": history.NewPrefixes(1 << 20),
	}[s.histories]
	rig := enginetest.OpenIn(t, c, k, config)
	for seed := first; seed < first+seeds; seed++ {
		text := enginetest.Random(seed, operations)
		s.fillCache(t, rig, text)
		result := rig.Run(t, text)
		if !result.Exhaustive || (result.Resumed > 0) != (s.histories == "prefixes") {
			t.Errorf("seed %d with %+v: %+v, with %d operations resumed", seed, s, result.Progress, result.Resumed)
		}
		results = append(results, result)
	}
	return results
}

// fillCache finds the history of a workload or, for the cache of prefixes, of its first half.
func (s speedUp) fillCache(t *testing.T, rig enginetest.Rig, text string) {
	t.Helper()
	w := enginetest.Workload(t, text)
	if s.histories == "prefixes" {
		w.Ops = w.Ops[:len(w.Ops)/2]
	}
	_, err := rig.Effort.Histories.Find(t.Context(), driver.ForJob(rig.Pool), rig.Target, w)
	enginetest.Check(t, err)
}

// verdict is all that caches and jobs have to leave as it is. lenient is all that pruning has to.
//
// A disk that lacks a durable name also breaks each later rename of that name. Pruning judges such a disk only
// where a promise is made, and not after each rename, so it may not give this second title to the same damage.
func verdict(result *engine.Result, lenient bool) string {
	lostName := slices.ContainsFunc(result.Findings, func(f explore.Finding) bool {
		return f.Kind() == verifier.LostName
	})
	var symptoms []string
	for _, f := range result.Findings {
		if !lenient || !lostName || f.Kind() != verifier.BrokenRename {
			symptoms = append(symptoms, fmt.Sprint(f.Level, ": ", f.Title()))
		}
	}
	slices.Sort(symptoms)
	return fmt.Sprintf("%q in %v of %v states, %d omitted", symptoms, result.Decided, result.States, result.Omitted)
}

func TestSpeedUpsKeepTheFindings(t *testing.T) {
	t.Parallel()
	var all []speedUp // the first has none
	for _, prune := range []bool{false, true} {
		for _, histories := range []string{"rerun", "cached", "prefixes"} {
			all = append(all, speedUp{prune, histories, 1}, speedUp{prune, histories, 3})
		}
	}
	for i, bugs := range [][]fake.Bug{{fake.NoBarrier}, {fake.NoFlush}, {fake.ForgetsName, fake.Miscounts}} {
		t.Run(fmt.Sprint(bugs), func(t *testing.T) {
			t.Parallel()
			results := map[speedUp][]*engine.Result{}
			for _, s := range all {
				results[s] = s.run(t, enginetest.With(bugs...), uint64(i*seeds))
			}
			failed, recoveries := 0, map[bool]int{}
			for n, slowest := range results[all[0]] {
				failed += min(len(slowest.Findings), 1)
				for _, s := range all {
					got, plain := results[s][n], results[speedUp{s.prune, "rerun", 1}][n]
					if verdict(got, false) != verdict(plain, false) || verdict(got, true) != verdict(slowest, true) {
						t.Errorf("seed %d with %+v:\n got %s\nno cache, one job: %s\nno pruning either: %s\n%s",
							i*seeds+n, s, verdict(got, false), verdict(plain, false), verdict(slowest, false),
							got.Workload)
					}
					recoveries[s.prune] += got.Recoveries
				}
			}
			if failed < seeds/2 || recoveries[true] >= recoveries[false] {
				t.Errorf("the test shows little: %d workloads fail, and the recoveries by pruning are %v", failed,
					recoveries)
			}
		})
	}
}

func TestTwoKernelsShareNoResult(t *testing.T) {
	t.Parallel()
	const text = "creat a;setxattr a user.a b;sync"
	c, profile := enginetest.Cache(t), enginetest.Profile(t, enginetest.Spec(t, ""), "")
	open := func(k *fake.Kernel) enginetest.Rig {
		config := enginetest.Config(k, profile)
		config.Histories = nil // the cache that both have
		return enginetest.OpenIn(t, c, k, config)
	}
	good, bad := open(enginetest.With()), open(enginetest.With(fake.ForgetsXattr))
	wantClean(t, good.Run(t, text))
	if bad.Kernel.Requests(protocol.Probe{}) == 0 {
		t.Error("the second kernel's base image was not checked")
	}

	// With the history that the good kernel has cached, the bad one would lose the attribute only after a crash.
	var results [2]*engine.Result
	var errs [2]error
	var running sync.WaitGroup
	w := enginetest.Workload(t, text)
	for i, rig := range []enginetest.Rig{good, bad} {
		running.Go(func() { results[i], errs[i] = engine.Run(t.Context(), rig.Pool, rig.Target, w, rig.Effort) })
	}
	running.Wait()
	enginetest.Check(t, errors.Join(errs[:]...))
	wantClean(t, results[0])
	if f := only(t, results[1], verifier.AttributeChanges); f.State != nil {
		t.Errorf("got %+v, want a finding with no crash", f)
	}
}
