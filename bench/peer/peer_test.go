package main

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/bench/internal/known"
	"github.com/powercut/powercut/bench/internal/results"
)

const console = "[    0.1] a line of the kernel's\r\n" +
	`peer: {"Kind":"ready"}` + "\r\n" +
	`peer: {"Kind":"recorded","Seed":1}` + "\r\n" +
	`peer: {"Kind":"checked","Seed":1,"Entry":7}` + "\r\n" +
	`peer: {"Kind":"checked","Seed":1,"Entry":9,"Failures":["mount fails","WARNING"]}` + "\r\n" +
	`peer: {"Kind":"checked","Seed":1,"Entry":12,"Failures":["mount fails"]}` + "\r\n"

func TestTables(t *testing.T) {
	peer, err := tallyOf(console + `peer: {"Kind":"chec`)
	if err != nil || !peer.ready {
		t.Fatalf("got %+v, %v", peer, err)
	}
	peer.fs, peer.seconds, peer.cpu = "btrfs", 10, 10
	list, err := known.Load()
	if err != nil {
		t.Fatal(err)
	}
	sighting := func(seconds float64, title string) results.Sighting {
		return results.Sighting{Seconds: seconds,
			Finding: results.Finding{Title: title, Workload: "mkdir A\ncreat f\nrename f A/f\n"}}
	}
	campaign := results.Result{
		Setting: results.Setting{Arm: results.Current, FS: "btrfs"},
		Samples: []results.Sample{{Seconds: 10, Workloads: 20, Recoveries: 50}, {Seconds: 15, Recoveries: 999}},
		Sightings: []results.Sighting{sighting(3, "has both its old and its new name"), sighting(4, "odd"),
			sighting(11, "too late")},
	}
	var text strings.Builder
	comparison([]tally{peer}, []results.Result{campaign}, list).Print(&text)
	failureTable([]tally{peer}).Print(&text)
	for _, want := range []string{
		"| btrfs | generic/482 | 10 | 1 | 0.3 | 2 |",
		"| btrfs | powercut, current | 10 | 20 | 5.0 | 1 and 1 unlisted |",
		"| btrfs | mount fails | 2 | 1 | 9 |",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("lacks %q:\n%s", want, &text)
		}
	}
}

func TestABrokenLoopIsAnErrorAndNoFailure(t *testing.T) {
	for _, line := range []string{`{"Kind":"broken","Error":"no mkfs"}`, `{"Kind":"chec[ 1.2] panic`} {
		got, err := tallyOf(console + eventPrefix + line + "\n")
		if err == nil || got.states != 3 || len(got.failures) != 2 {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}

func FuzzTally(f *testing.F) {
	f.Add(console)
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := tallyOf(text); got.states+got.rounds > strings.Count(text, "\n") {
			t.Errorf("more events than lines: %+v", got)
		}
	})
}
