package validfinder

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
)

func lines() *rapid.Generator[string] {
	name := rapid.SampledFrom([]string{"a", "b"})
	size := rapid.SampledFrom([]string{"1", "4095", "4k", "5000", "8k", "20k"})
	return rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{
			"write P 0 N", "write P M N", "truncate P N", "truncate P 0", "falloc P punch 0 N", "falloc P punch M N",
			"falloc P collapse 4k 4k", "creat P", "unlink P", "rename P Q", "link P Q", "chmod P 600", "fsync P",
		}).Draw(t, "form")
		return "? " + strings.NewReplacer("P", name.Draw(t, "P"), "Q", name.Draw(t, "Q"), "M", size.Draw(t, "M"), "N", size.Draw(t, "N")).Replace(form)
	})
}

// canonical leaves out what depends on how a step was seen rather than on what it did.
func canonical(step Step) Step {
	step.Touched, step.Paths, step.Walked = nil, nil, false
	slices.SortFunc(step.Names, func(a, b Name) int { return cmp.Compare(a.Name, b.Name) })
	for i := range step.Inodes {
		step.Inodes[i].Xattrs = nil
	}
	return step
}

func TestObservationsAndWalksGiveOneHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "write a 0 20k;" + strings.Join(rapid.SliceOfN(lines(), 5, 20).Draw(t, "lines"), ";")
		splits := rapid.IntRange(1, 3).Draw(t, "splits")
		observed, walked := find(t, &fakeGuest{}, text, splits), find(t, &fakeGuest{blind: true}, text, splits)
		for i := range walked.Steps {
			if got, want := canonical(observed.Steps[i]), canonical(walked.Steps[i]); !reflect.DeepEqual(got, want) {
				t.Fatalf("step %d is observed as\n%+v\nand walked as\n%+v", i, got, want)
			}
		}
	})
}

func TestStepHoldsOnlyWhatChanged(t *testing.T) {
	for line, want := range map[string]string{
		"creat a":                 "[] gradual",
		"write a 4k 1":            "[] size 12288 1:data gradual",
		"write a 16k 1":           "[] size 16385 4:data gradual",
		"falloc a punch 0 5k":     "[] size 12288 0:zeros 1:data gradual",
		"truncate a 5k":           "[] size 5120 2:zeros 1:data",
		"falloc a collapse 4k 4k": "[] size 8192 2:zeros gradual shifts from 4096",
		"rename a b":              "[{root a } {root b file1}] gradual",
	} {
		step := find(t, &fakeGuest{}, "write a 0 12k;"+line, 9).Steps[1]
		got := fmt.Sprint(step.Names)
		for _, change := range step.Inodes {
			got += fmt.Sprint(" size ", change.Size)
			for _, b := range change.Blocks {
				got += fmt.Sprintf(" %d:%s", b.Index, map[bool]string{true: "zeros", false: "data"}[b.Zero()])
			}
		}
		if step.Gradual {
			got += " gradual"
		}
		if step.Shifts {
			got += fmt.Sprint(" shifts from ", step.ShiftFrom)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestReservedIsWhatWasAskedForAndIsStillHeld(t *testing.T) {
	for text, want := range map[string]string{
		"write a 0 10":                                "[]",
		"falloc a keep 10 10":                         "[{10 20}]",
		"falloc a zerokeep 10 10":                     "[{10 20}]",
		"falloc a keep 30 10; falloc a keep 10 10":    "[{10 20} {30 40}]",
		"falloc a keep 10 10; falloc a keep 20 10":    "[{10 30}]",
		"falloc a keep 0 30; falloc a keep 10 10":     "[{0 30}]",
		"falloc a keep 0 30; write a 0 10":            "[{10 30}]",
		"falloc a keep 0 30; rename a b":              "[{0 30}]",
		"falloc a keep 0 30; truncate a 0":            "[]",
		"falloc a keep 0 9; truncate a 0;write a 0 1": "[]",
	} {
		var got []tree.Range
		for _, step := range find(t, &fakeGuest{}, "creat a;"+text, 9).Steps {
			for _, change := range step.Inodes {
				got = change.Reserved
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: reserved %v, want %s", text, got, want)
		}
	}
}
