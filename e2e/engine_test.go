package e2e

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// openExt4 opens the engine in this process, with uname and head in its guests. It returns the kernel's release too.
func openExt4(t *testing.T, kernelName, mountOptions string) (*engine.Setup, string) {
	t.Helper()
	c, err := cache.Open()
	check(t, err)
	t.Cleanup(func() { c.Close() })
	set, err := specs.Load()
	check(t, err)
	spec, err := set.Get("ext4")
	check(t, err)
	config := engine.Defaults()
	config.Profile, config.Timeout, config.Lose = enginetest.Profile(t, spec, mountOptions), 5*time.Minute, 0
	config.Kernel, err = kernel.Resolve(t.Context(), c, kernelName)
	check(t, err)
	config.Accel, _, err = accel.Choose("auto")
	check(t, err)
	root, err := engine.BuildRoot(t.Context(), c, config, "uname", "head")
	check(t, err)
	config.Root = &root
	setup, err := engine.Open(t.Context(), c, config)
	check(t, err)
	t.Cleanup(setup.Close)
	return setup, config.Kernel.Release
}

// Each block that is read ahead can double the recoveries.
func TestTheGuestDoesNotReadAhead(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"", "newest"} {
		s, release := openExt4(t, name, "")
		lend := driver.ForSetUp(s.Pool).Lender(s.Target.Profile, pool.Reused)
		check(t, lend(t.Context(), func(g *driver.Guest) error {
			g.Load(s.Target.Base)
			_, _, err := g.Run(t.Context(), specs.Command{Args: []string{"head", "-c", "1", "{device}"}})
			if reads := g.Reads(); !slices.Equal(reads, []int64{0}) {
				t.Errorf("on %s, one byte reads the blocks %v", release, reads)
			}
			return err
		}))
	}
}

func TestTwoKernelsInOneProcess(t *testing.T) {
	t.Parallel()
	var setups [2]*engine.Setup
	var releases [2]string
	for i, name := range []string{"", "newest"} {
		setups[i], releases[i] = openExt4(t, name, "")
	}
	if releases[0] == releases[1] || setups[0].Target.Identity == setups[1].Target.Identity {
		t.Fatalf("the kernels %q would share their cached results", releases)
	}
	w := enginetest.Workload(t, "write a 0 4k;fsync a")
	var running sync.WaitGroup
	for i, s := range setups {
		running.Go(func() {
			result, err := engine.Run(t.Context(), s.Pool, s.Target, w, s.Effort)
			var release string
			lend := driver.ForSetUp(s.Pool).Lender(s.Target.Profile, pool.Reused)
			err = errors.Join(err, lend(t.Context(), func(g *driver.Guest) (err error) {
				_, release, err = g.Run(t.Context(), specs.Command{Args: []string{"uname", "-r"}})
				return err
			}))
			if err != nil || result.Failed() || !result.Exhaustive || strings.TrimSpace(release) != releases[i] {
				t.Errorf("%s: got %v, %q and %+v on %q", releases[i], err, enginetest.Titles(result), result.Progress,
					release)
			}
		})
	}
	running.Wait()
}

// A notingJudge keeps every title, of which an exploration has only the first few.
type notingJudge struct {
	*explore.WorkloadJudge
	titles map[string]bool
}

func (j notingJudge) Judge(r *explore.Recovery, state statex.State) ([]verifier.Finding, error) {
	findings, err := j.WorkloadJudge.Judge(r, state)
	for _, f := range findings {
		j.titles[f.Title()] = true
	}
	return findings, err
}

// Both explorations are of one recording, so all of their findings can be compared: of names, data and the checker.
func TestPruningKeepsTheFindings(t *testing.T) {
	t.Parallel()
	s, _ := openExt4(t, "", "barrier=0")
	base, err := s.Target.AfterOps(t.Context(), s.Pool, enginetest.Workload(t, "write old 0 4k").Ops)
	check(t, err)
	defer base.Close()
	w, guests := enginetest.Workload(t, "write old 0 4k;chmod old 600;write new 0 4k;sync"), driver.ForJob(s.Pool)
	recording, _, err := record.Record(t.Context(), guests, base, record.Workload(w))
	check(t, err)
	found, err := history.Rerun{}.Find(t.Context(), guests, base, w)
	check(t, err)

	search := func(prune bool) (titles []string, recoveries int) {
		target := *base
		if !prune {
			target.NoPrune, target.Plan.Memo = true, nil
		}
		judge := notingJudge{explore.NewWorkloadJudge(&target, recording, found.History), map[string]bool{}}
		subject := explore.Subject{Target: &target, Recording: recording, Judge: judge}
		x, err := explore.Explore(t.Context(), guests, subject, explore.Effort{Lose: 1, Budget: 999})
		if err != nil || !x.Exhaustive {
			t.Fatalf("got %v and %+v", err, x.Progress)
		}
		return slices.Sorted(maps.Keys(judge.titles)), x.Recoveries
	}
	on, few := search(true)
	off, many := search(false)
	if len(on) < 3 || !slices.Equal(on, off) || few >= many {
		t.Errorf("pruned, in %d recoveries: %q\nnot pruned, in %d: %q", few, on, many, off)
	}
	t.Logf("%d and %d recoveries give %q", few, many, on)
}
