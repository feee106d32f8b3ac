package verifier_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// failer is what testing and rapid have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func noError(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

var builtInSpecs = sync.OnceValues(func() (*specs.Set, error) { return specs.Load() })

func specOf(t failer, name string) *specs.Spec {
	t.Helper()
	set, err := builtInSpecs()
	noError(t, err)
	spec, err := set.Get(name)
	noError(t, err)
	return spec
}

// profileFor takes "ext4", "ext4:data=writeback" for a mount option, or "ext4:^has_journal" for a feature left out.
func profileFor(t failer, system string) *specs.Profile {
	t.Helper()
	name, option, _ := strings.Cut(system, ":")
	options := specs.Options{Mount: option}
	if strings.HasPrefix(option, "^") {
		options = specs.Options{Mkfs: "-O " + option}
	}
	profile, err := specOf(t, name).Profile(options)
	noError(t, err)
	return profile
}

// A trial is a workload's history, and the run of it that the power cuts short.
type trial struct {
	ops     []workload.Op
	history *validfinder.History
	results []validfinder.Result
	states  []volume // at each time; only the last if the workload is long
}

func newTrial(t failer, lines []string) *trial {
	t.Helper()
	const short = 200
	ctx, guest := context.Background(), &model{}
	text, system := strings.Join(lines, "\n")+"\n", "btrfs"
	if strings.Contains(text, "F2FS_") {
		system = "f2fs"
	} else if strings.Contains(text, "XFS_") {
		system = "xfs"
	}
	// The model has every operation, whatever the spec lacks.
	w, err := workload.Parse("workload", []byte(text), struct{ workload.Ioctls }{specOf(t, system).Ioctls()})
	noError(t, err)
	splits := len(w.Ops)
	if splits > short {
		splits = 2
	}
	history, unstable, err := validfinder.Find(ctx, guest, w.Ops, splits)
	if noError(t, err); unstable != nil {
		t.Fatalf("the model's tree changes across a remount at time %d", unstable.Time)
	}
	r := &trial{ops: w.Ops, history: history}
	noError(t, guest.Start(ctx))
	for i, op := range w.Ops {
		if len(w.Ops) <= short {
			r.states = append(r.states, guest.clone())
		}
		result, err := guest.Observe(ctx, i, op)
		if noError(t, err); result.Errno != 0 && !op.MayFail {
			t.Fatalf("line %d (%s): %v", op.Line, op, result.Errno)
		}
		r.results = append(r.results, result)
	}
	r.states = append(r.states, guest.volume)
	r.history = history.WithStamps(r.results)
	r.addFailures(lines)
	return r
}

// addFailures amends the history by what the comments of some lines say of the run.
func (r *trial) addFailures(lines []string) {
	var failures []validfinder.Failure
	for i, line := range lines {
		if strings.Contains(line, "# a request fails") {
			failures = append(failures, validfinder.Failure{Time: i + 1, During: true})
		}
		if strings.HasSuffix(line, " EIO") {
			r.results[i].Errno = syscall.EIO
		}
	}
	if failures != nil {
		r.history = r.history.AfterFailures(r.ops, r.results, failures)
	}
}

func (r *trial) touched() (touched [][]tree.ID) {
	for _, result := range r.results {
		touched = append(touched, result.Touched())
	}
	return touched
}

func (r *trial) oracle(profile *specs.Profile) *verifier.Oracle {
	return verifier.NewOracle(r.history, r.touched(), profile.Promises)
}

// verdictOf spells findings as the scripts do.
func verdictOf(findings []verifier.Finding) string {
	if len(findings) == 0 {
		return "ok"
	}
	var parts []string
	for _, f := range findings {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(f.Level, " ", f.Kind(), " ", f.Path)))
	}
	return strings.Join(parts, ", ")
}
