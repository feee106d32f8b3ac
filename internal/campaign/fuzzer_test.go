package campaign

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func newFuzzer(t *testing.T, config Fuzzing) *Fuzzer {
	t.Helper()
	set, err := specs.Load()
	check(t, err)
	config.Spec, err = set.Get("btrfs")
	check(t, err)
	f, err := NewFuzzer(config)
	check(t, err)
	return f
}

// inputs plans workloads as if every tenth joined the corpus.
func inputs(f *Fuzzer) (all []work.Input) {
	var corpus []Entry
	for n := range int64(200) {
		plan, _ := f.Plan(n, corpus)
		if all = append(all, plan.Job.Input); n%10 == 0 {
			corpus = append(corpus, Entry{Input: plan.Job.Input})
		}
	}
	return all
}

func TestASeedRepeatsItsChoices(t *testing.T) {
	config := Fuzzing{Seed: 1, Vary: true, Feedback: true}
	f := newFuzzer(t, config)
	first, again := inputs(f), inputs(newFuzzer(t, config))
	config.Seed++
	other := inputs(newFuzzer(t, config))
	var bases, varied, long int
	for i, in := range first {
		if in != again[i] || in == other[i] {
			t.Fatalf("workload %d does not follow from the seed", i)
		}
		for _, text := range []string{in.Base + "sync", in.Text} {
			_, err := workload.Parse("w", []byte(text), f.Spec.Ioctls())
			check(t, err)
		}
		bases, varied, long = bases+min(len(in.Base), 1), varied+min(len(in.Variant.Mount), 1), long+strings.Count(in.Text, "\n")/16
	}
	if bases == 0 || varied == 0 || long == 0 {
		t.Errorf("%d have a base image, %d other options, and %d reach 16 operations", bases, varied, long)
	}
}

func TestWithoutFeedbackOrVariants(t *testing.T) {
	for _, in := range inputs(newFuzzer(t, Fuzzing{})) {
		if in.Base != "" || in.Variant != (work.Variant{}) {
			t.Fatalf("got %+v", in)
		}
	}
}

func TestAVariantThatDoesNotWorkIsGivenUp(t *testing.T) {
	f := newFuzzer(t, Fuzzing{Vary: true, Feedback: true})
	bad := f.variants[1]
	check(t, f.Done(Plan{Job: work.Job{Input: work.Input{Variant: bad}}}, work.Outcome{Trouble: work.Unusable}))
	for n := range int64(100) {
		if plan, _ := f.Plan(n, []Entry{{Input: work.Input{Variant: bad, Text: "sync\n"}}}); plan.Job.Variant == bad {
			t.Fatalf("workload %d still has %v", n, bad)
		}
	}
}

func TestMutationGetsItsShareByItsYield(t *testing.T) {
	for descends, want := range map[bool]float64{false: leastDescended, true: mostDescended} {
		f := newFuzzer(t, Fuzzing{Feedback: true})
		for range memory {
			check(t, f.Done(Plan{Descends: descends}, work.Outcome{Hits: make([]coverage.Hit, 9)}))
			check(t, f.Done(Plan{Descends: !descends}, work.Outcome{}))
		}
		if got := f.share(); got != want {
			t.Errorf("the share is %v, want %v", got, want)
		}
	}
}

func TestASeedsOptionsPassToItsDescendantsOnly(t *testing.T) {
	w, err := workload.Parse("seed", []byte("write foo 0 64k\nsync\n"), nil)
	check(t, err)
	compressed := work.Variant{Mount: "compress=zstd:7"}
	descendants := 0
	f := newFuzzer(t, Fuzzing{Seeds: []Seed{{w, compressed}}, Feedback: true})
	seed, _ := f.Plan(0, nil)
	for n := range int64(40) {
		plan, _ := f.Plan(n+1, []Entry{{Input: seed.Job.Input}})
		if plan.Descends != (plan.Job.Variant == compressed) {
			t.Fatalf("got %+v", plan)
		}
		if plan.Descends {
			descendants++
		}
	}
	if seed.Job.Variant != compressed || descendants == 0 {
		t.Errorf("the seed has %+v, and %d descendants", seed.Job.Variant, descendants)
	}
}
