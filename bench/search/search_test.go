package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/bench/internal/results"
	campaigns "github.com/powercut/powercut/internal/campaign"
	"github.com/powercut/powercut/internal/campaign/work"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var digests = map[results.Arm]string{results.Baseline: "old", results.Current: "new", results.Unguided: "new"}

func planned(flags string) []results.Setting {
	return plan(must(parseFlags(strings.Fields(flags))), digests)
}

func namesOf(jobs []results.Setting) string {
	var names []string
	for _, s := range jobs {
		names = append(names, s.Name())
	}
	return strings.Join(names, " ")
}

func TestThePlanGoesSeedBySeedAndArmsTakeTurns(t *testing.T) {
	got := namesOf(planned("-fs xfs,ext4 -seeds 1,2 -arms baseline,current"))
	want := "seed1-xfs-baseline seed1-xfs-current seed1-ext4-current seed1-ext4-baseline " +
		"seed2-xfs-current seed2-xfs-baseline seed2-ext4-baseline seed2-ext4-current"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, flags := range []string{"-arms best", "-seeds one", "-jobs 0", "-stretch 0", "-minutes -1", "btrfs"} {
		if _, err := parseFlags(strings.Fields(flags)); err == nil {
			t.Errorf("%s is accepted", flags)
		}
	}
}

func TestOnlyFinishedCampaignsOfTheSameSettingAreKept(t *testing.T) {
	const flags = "-fs xfs -seeds 1 "
	jobs, out := planned(flags), t.TempDir()
	for _, r := range []results.Result{{Setting: jobs[0]}, {Setting: jobs[1], Failure: "ended early"}} {
		if err := r.Save(out); err != nil {
			t.Fatal(err)
		}
	}
	have := must(results.Load(out))
	if got := namesOf(must(remaining(jobs, have))); got != "seed1-xfs-current seed1-xfs-unguided" {
		t.Errorf("left: %s", got)
	}
	for _, other := range []string{"-minutes 1", "-kernel 6.1", "-seeds 2 -accel kvm"} {
		if _, err := remaining(planned(flags+other), have); err == nil {
			t.Errorf("%s is mixed with the results", other)
		}
	}
	have[0].Binary = "older"
	if _, err := remaining(jobs, have); err == nil {
		t.Error("another binary is mixed with the results")
	}
}

// The status is the product's own type, so a field that changes its name fails here.
func TestAFindingKeepsItsFirstTime(t *testing.T) {
	example := func(text string, whole bool) campaigns.Example {
		return campaigns.Example{Cause: work.Cause{Symptom: work.Symptom{Level: "bug", Kind: "hang", Title: "t"}},
			Workload: text, MkfsOpts: "m", MountOpts: "o", Whole: whole}
	}
	var r results.Result
	for i, group := range []campaigns.Group{
		{Example: example("long", true)},
		{Example: example("long", false)},
		{Example: example("short", false)},
		{Example: example("short", false), Others: []campaigns.Example{example("other", false)}},
	} {
		output := must(json.Marshal(campaigns.Status{Done: 5, Workloads: 4, Recoveries: 3,
			Findings: []campaigns.Group{group}, Operations: []campaigns.Operation{{Tried: 10}, {Tried: 20}}}))
		if err := addStatus(&r, output, meter.Reading{}, float64(i)); err != nil {
			t.Fatal(err)
		}
	}
	want := "[{{bug hang t m o   long true} 0} {{bug hang t m o   long false} 1} " +
		"{{bug hang t m o   short false} 2} {{bug hang t m o   other false} 3}]"
	if got := fmt.Sprint(r.Sightings); got != want {
		t.Errorf("got %s", got)
	}
	last := results.Sample{Seconds: 3, Done: 5, Workloads: 4, Recoveries: 3, Operations: 30}
	if err := addStatus(&r, nil, meter.Reading{}, 4); err == nil || r.Last() != last {
		t.Errorf("after no output: got %v and %+v", err, r.Last())
	}
}

func TestTriageIsLeftOutOfThePace(t *testing.T) {
	var r results.Result
	// Two workloads a second, but for the start and for a triage from the 18th second to the 33rd.
	for _, at := range [][2]int{{1, 0}, {6, 4}, {11, 14}, {16, 24}, {21, 28}, {26, 28}, {31, 28}, {36, 34},
		{37, 34}, {41, 44}, {46, 54}} {
		r.Samples = append(r.Samples, results.Sample{Reading: meter.Reading{Wall: float64(at[0])},
			Seconds: float64(at[0]), Done: at[1], Workloads: at[1], Operations: 10 * at[1]})
	}
	if got, want := searchRate(r), (rate{20, 40, 400}); got != want {
		t.Errorf("by the samples: got %v, want %v", got, want)
	}
	times := campaigns.Times{Screen: 3, Deep: 1, Triage: 4}
	r.Status = must(json.Marshal(campaigns.Status{Effort: campaigns.Effort{Time: times}}))
	if got, want := searchRate(r), (rate{23, 54, 540}); got != want {
		t.Errorf("by the status: got %v, want %v", got, want)
	}
}

func sighting(seconds float64, title, operations string) results.Sighting {
	return results.Sighting{Seconds: seconds, Finding: results.Finding{Level: "bug", Kind: "broken-rename",
		Title: title, Workload: strings.ReplaceAll(operations, ";", "\n")}}
}

func result(arm results.Arm, seed, workloads int, sightings ...results.Sighting) results.Result {
	return results.Result{
		Setting:   results.Setting{Arm: arm, FS: "btrfs", Seed: seed, Budget: 100},
		Sightings: sightings,
		Samples: []results.Sample{
			{Reading: meter.Reading{CPU: 100}, Seconds: 100, Workloads: workloads, Operations: 500 + 5*workloads}},
		Status: fmt.Appendf(nil, `{"recovery_coverage": %d}`, workloads),
	}
}

func TestTables(t *testing.T) {
	bothNames := func(seconds float64, name string) results.Sighting {
		return sighting(seconds, "has both its old and its new name", "mkdir A;creat f;rename f A/"+name)
	}
	const gone = "a name that a rename replaced is gone"
	replaced := sighting(50, gone, "creat a;creat b;rename a b")
	heldOut := sighting(5, gone, "creat a;creat b;exchange a b")
	whole := replaced
	whole.NotMinimised = true
	all := []results.Result{
		result(results.Baseline, 1, 100, bothNames(60, "x"), whole),
		result(results.Current, 1, 400, bothNames(10, "x"), bothNames(90, "y"), replaced, heldOut),
		result(results.Unguided, 1, 320, sighting(7, "odd", "creat a"), sighting(8, "odd", "creat b")),
		result(results.Baseline, 2, 100),
		result(results.Current, 2, 400, bothNames(30, "x")),
		result(results.Unguided, 2, 400, replaced),
		result(results.Current, 3, 9999, bothNames(1, "x")),
	}
	text := func(heldOut bool) string {
		var b bytes.Buffer
		newReport(all, must(known.Load()), heldOut).print(&b)
		return b.String()
	}
	for heldOut, wanted := range map[bool][]string{
		false: {
			"Seeds [1 2 3], of which [1 2] are whole",
			"| btrfs | current | 200 | 6.2 | 4.00 | 4.00 | 25.0 | 2.50 |",
			"| baseline | 1, 0 | 0.5 | 1.00 | 1 | 1.00 |",
			"| current | 2, 1 | 1.5 | 3.00 | 1 | 0.25 |",
			"| btrfs-both-names | 60, -, ? | 10, 30, 1 | -, -, ? | 0.25 |",
			"| 1 | 2 | 0 | 400 | 320 | 1.25 | - | - | - |",
			"not minimised: 1",
			"unlisted: bug (broken-rename): odd\nIn seed1-btrfs-unguided at 7, seed1-btrfs-unguided at 8\n",
		},
		true: {"| current | 1, 0 | 0.5 | - | 0 | - |", "| current | 3, 1 | 2.0 | 4.00 | 1 | 0.25 |", "exchanged-name"},
	} {
		got := text(heldOut)
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("lacks %q:\n%s", want, got)
			}
		}
		if !heldOut && strings.Contains(got, "exchange") {
			t.Errorf("shows a held-out bug:\n%s", got)
		}
	}
}
