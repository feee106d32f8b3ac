package engine_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/guest/fake"
)

func screenOn(t *testing.T, rig enginetest.Rig, text string, experience *screen.Experience) *engine.Result {
	t.Helper()
	result, err := engine.Screen(t.Context(), rig.Pool, rig.Target, enginetest.Workload(t, text), rig.Effort, experience)
	enginetest.Check(t, err)
	return result
}

// plantedBugs has a workload for each kind of cut and of recovery that the screen has.
var plantedBugs = map[fake.Bug]string{
	fake.ForgetsName:  "write a 0 4k;fsync a",
	fake.NoFlush:      "write a 0 4k;fsync a",
	fake.NoBarrier:    "write a 0 4k;fsync a",
	fake.Miscounts:    "creat a;sync;creat b;fsync a",
	fake.ForgetsXattr: "creat a;setxattr a user.a b",
}

func TestScreenSuspectsEachPlantedBugAndVerifyUpholdsIt(t *testing.T) {
	for bug, text := range plantedBugs {
		t.Run(string(bug), func(t *testing.T) {
			rig := enginetest.Open(t, enginetest.With(bug))
			verified, err := engine.Verify(t.Context(), rig.Pool, rig.Target,
				screenOn(t, rig, text, &screen.Experience{}), rig.Effort)
			enginetest.Check(t, err)
			if len(verified.Findings) == 0 {
				t.Fatal("no finding")
			}
			deep := enginetest.Titles(rig.Run(t, text))
			for _, f := range verified.Findings {
				if !slices.Contains(deep, f.Title()) || f.Reproduced != rig.Effort.Confirm {
					t.Errorf("%q shows in %d reruns; the deep check gives %q", f.Title(), f.Reproduced, deep)
				}
			}
		})
	}
}

func TestSeekFindsWhatItsHintCameFrom(t *testing.T) {
	for bug, text := range plantedBugs {
		rig := enginetest.Open(t, enginetest.With(bug))
		deep := rig.Run(t, text)
		for _, f := range deep.Findings {
			effort, hint := rig.Effort, screen.HintOf(f, deep.Workload.Ops)
			effort.Seek = f.Title()
			sought, err := engine.Seek(t.Context(), rig.Pool, rig.Target, deep.Workload, effort, hint)
			enginetest.Check(t, err)
			if titles := enginetest.Titles(sought); !slices.Contains(titles, f.Title()) {
				t.Errorf("%s: with %+v, seeking %q gives %q", bug, hint, f.Title(), titles)
			}
		}
	}
}

func TestScreenPassesACorrectKernelAndGetsCheaper(t *testing.T) {
	rig, experience := enginetest.Open(t, enginetest.With()), &screen.Experience{}
	var seasoned, fresh int
	for seed := range uint64(150) {
		text := enginetest.Random(seed, 8)
		result := screenOn(t, rig, text, experience)
		if len(result.Findings) > 0 {
			t.Errorf("%s: %q", text, enginetest.Titles(result))
		}
		if seed >= 130 {
			seasoned += result.Recoveries
			fresh += screenOn(t, rig, text, &screen.Experience{}).Recoveries
		}
	}
	if seasoned*10 > fresh*9 {
		t.Errorf("%d recoveries with experience, and %d with none", seasoned, fresh)
	}
}

func TestScreenKeepsTryingWhatHasShownABug(t *testing.T) {
	rig, experience := enginetest.Open(t, enginetest.With(fake.Miscounts)), &screen.Experience{}
	var flagged, suspected int
	for seed := range uint64(100) {
		text := enginetest.Random(seed, 8)
		screened := screenOn(t, rig, text, experience)
		if len(rig.Run(t, text).Findings) > 0 {
			flagged++
			suspected += min(len(screened.Findings), 1)
		}
	}
	if flagged < 20 || suspected*100 < flagged*95 {
		t.Errorf("the screen suspects %d of the %d workloads that the deep check flags", suspected, flagged)
	}
}

func TestScreenSuspectsNoValidStateUnderTheStrictOracle(t *testing.T) {
	rig := enginetest.Open(t, enginetest.With(), func(c *engine.Config) { c.Strict = true })
	result := screenOn(t, rig, "creat a;fsync a;creat b;fsync b;creat c;sync", &screen.Experience{})
	if len(result.Findings) > 0 {
		t.Errorf("got %q", enginetest.Titles(result))
	}
}
