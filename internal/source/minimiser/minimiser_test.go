package minimiser_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/source/minimiser"
	"github.com/powercut/powercut/workload"
)

// snapshots is a file system with one short name.
type snapshots struct{}

func (snapshots) ShortNames() []string { return []string{"snap"} }

func (snapshots) Build(verb string, _ []workload.Word) (workload.Op, bool, error) {
	return workload.Op{Verb: workload.Ioctl, Path: ".", Call: &workload.Call{}}, verb == "snap", nil
}

func parse(t rapid.TB, text string) *workload.Workload {
	t.Helper()
	w, err := workload.Parse("test.pcw", []byte(text), snapshots{})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func hasAll(w *workload.Workload, lines ...string) bool {
	have := strings.Split(w.String(), "\n")
	return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(have, line) })
}

func TestKeepsOnlyWhatIsNeeded(t *testing.T) {
	for _, c := range []struct {
		name, text string
		needs      []string
		want       string
		maxCalls   int
	}{
		{"two among many", "repeat 200 creat f%d", []string{"creat f7", "creat f150"}, "creat f7\ncreat f150\n", 40},
		{"a handle keeps its open", "sync\nopen @f a\nsync\nfsync @f\nclose @f", []string{"fsync @f"}, "open @f a\nfsync @f\n", 8},
		{"freeze goes with thaw", "creat a\nfreeze\nthaw\ncreat b", []string{"creat a", "creat b"}, "creat a\ncreat b\n", 8},
		{"tmpfile goes with close", "tmpfile @f .\ncreat a\nclose @f\nremount", []string{"creat a", "remount"}, "creat a\nremount\n", 8},
		{"ioctls and ? survive", "sync\n? snap\nsync", []string{"? snap"}, "? snap\n", 3},
		{"never empty", "# comment\nsync", nil, "sync\n", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			calls := 0
			got, err := minimiser.Minimise(t.Context(), parse(t, c.text), snapshots{},
				func(_ context.Context, w *workload.Workload) (bool, error) {
					calls++
					return hasAll(w, c.needs...), nil
				})
			if err != nil || got.String() != c.want || got.Name != "test.pcw" || got.Ops[0].Line != 1 {
				t.Errorf("got %q, %v; want %q under the same name, from line 1", got, err, c.want)
			}
			if calls > c.maxCalls {
				t.Errorf("%d calls, want at most %d", calls, c.maxCalls)
			}
		})
	}
}

func TestResultIsOneMinimal(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"sync", "creat a", "creat b", "freeze\nthaw", "open @f a\nfsync @f\nclose @f"})
	rapid.Check(t, func(t *rapid.T) {
		start := parse(t, strings.Join(rapid.SliceOfN(pieces, 1, 20).Draw(t, "pieces"), "\n"))
		original := start.String()
		// An arbitrary predicate, which a subset may satisfy where its superset does not.
		salt, odds := rapid.Int().Draw(t, "salt"), rapid.Uint32Range(1, 8).Draw(t, "odds")
		holds := func(text string) bool {
			return text == original || crc32.ChecksumIEEE(fmt.Append(nil, salt, text))%odds == 0
		}
		asked := map[string]bool{original: true}
		got, err := minimiser.Minimise(t.Context(), start, nil, func(_ context.Context, w *workload.Workload) (bool, error) {
			text := parse(t, w.String()).String()
			if asked[text] {
				t.Fatalf("asked again about\n%s", text)
			}
			asked[text] = true
			return holds(text), nil
		})
		if err != nil || !holds(got.String()) || start.String() != original {
			t.Fatalf("got %q, %v; the input is now %q", got, err, start)
		}
		for i := range got.Ops {
			text := (&workload.Workload{Ops: slices.Concat(got.Ops[:i], got.Ops[i+1:])}).String()
			if _, err := workload.Parse("less.pcw", []byte(text), nil); err == nil && holds(text) {
				t.Fatalf("line %d can still go from\n%s", i+1, got)
			}
		}
	})
}

func TestErrorComesWithTheBestSoFar(t *testing.T) {
	broken, calls := errors.New("broken"), 0
	got, err := minimiser.Minimise(t.Context(), parse(t, "repeat 8 creat f%d"), nil,
		func(context.Context, *workload.Workload) (bool, error) {
			if calls++; calls > 1 {
				return true, broken
			}
			return true, nil
		})
	if !errors.Is(err, broken) || calls != 2 || len(got.Ops) != 4 {
		t.Errorf("got %q, %v after %d calls; want 4 operations and the error after 2", got, err, calls)
	}
}

func TestCancellingStopsTheSearch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	got, err := minimiser.Minimise(ctx, parse(t, "repeat 8 creat f%d"), nil,
		func(context.Context, *workload.Workload) (bool, error) {
			calls++
			cancel()
			return false, nil
		})
	if !errors.Is(err, context.Canceled) || calls != 1 || len(got.Ops) != 8 {
		t.Errorf("got %q, %v after %d calls; want the input and a cancellation after 1", got, err, calls)
	}
}

func TestWrongIoctlsAreAnError(t *testing.T) {
	if got, err := minimiser.Minimise(t.Context(), parse(t, "snap\nsync"), nil, nil); got != nil || err == nil {
		t.Errorf("got %q, %v; want only an error", got, err)
	}
}
