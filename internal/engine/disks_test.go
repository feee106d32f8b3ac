package engine_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/specs"
)

func onTwoDisks(t *testing.T, k *fake.Kernel, noPrune bool) enginetest.Rig {
	t.Helper()
	profile, err := enginetest.Spec(t, "").Profile(specs.Options{Disks: "split"})
	enginetest.Check(t, err)
	return enginetest.Open(t, k, func(c *engine.Config) {
		c.Profile, c.NoPrune, c.Audit, c.Confirm = profile, noPrune, 5, 1
	})
}

func TestAFlushOfOneDiskDoesNotCoverTheOther(t *testing.T) {
	rig := onTwoDisks(t, enginetest.With(fake.FlushesOneDisk), false)
	const text = "write a 0 4k;fsync a;creat b;fsync b"
	deep, screened := rig.Run(t, text), screenOn(t, rig, text, &screen.Experience{})
	for _, result := range []*engine.Result{deep, screened} {
		if len(result.Findings) == 0 {
			t.Fatal("no finding")
		}
		for _, f := range result.Findings {
			if lost := f.State.Lost(); len(lost) != 1 || result.Recording.Log[lost[0].Entry].Disk != 1 {
				t.Errorf("%q has lost %v, and not just the write to the second disk", f.Title(), lost)
			}
		}
	}
	if titles := enginetest.Titles(enginetest.Open(t, enginetest.With(fake.FlushesOneDisk)).Run(t, text)); titles != nil {
		t.Errorf("one disk has %q", titles)
	}
}

func TestTwoDisksAreCleanOnACorrectKernel(t *testing.T) {
	rig, experience := onTwoDisks(t, enginetest.With(), false), &screen.Experience{}
	for seed := range uint64(20) {
		text := enginetest.Random(seed, 8)
		deep := rig.Run(t, text)
		if titles := append(enginetest.Titles(deep), enginetest.Titles(screenOn(t, rig, text, experience))...); titles != nil ||
			!deep.Exhaustive || len(deep.Disagreements) > 0 {
			t.Errorf("%s: %q, exhaustive %t, %q", text, titles, deep.Exhaustive, deep.Disagreements)
		}
	}
}

func TestPruningOnTwoDisksChangesNoVerdict(t *testing.T) {
	pruned, whole := onTwoDisks(t, enginetest.With(fake.FlushesOneDisk), false),
		onTwoDisks(t, enginetest.With(fake.FlushesOneDisk), true)
	for seed := range uint64(8) {
		text := enginetest.Random(seed, 4)
		if got, want := enginetest.Titles(pruned.Run(t, text)), enginetest.Titles(whole.Run(t, text)); !slices.Equal(got, want) {
			t.Errorf("%s: %q with pruning, %q without", text, got, want)
		}
	}
}
