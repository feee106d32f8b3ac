package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// eventPrefix starts each line of the console that has an event, as JSON.
const eventPrefix = "peer: "

type eventKind string

const (
	ready    eventKind = "ready"    // the loop starts
	recorded eventKind = "recorded" // fsstress has run
	checked  eventKind = "checked"  // a state has been mounted and checked
	broken   eventKind = "broken"   // the loop itself cannot go on
)

// An event is what the guest tells the host.
type event struct {
	Kind  eventKind
	Seed  int `json:",omitzero"` // fsstress's
	Entry int `json:",omitzero"` // the last of the log that was replayed
	// Failures has a title for each. Error is the reason of a broken loop.
	Failures []string `json:",omitzero"`
	Error    string   `json:",omitzero"`
}

// A tally sums up a guest's events.
type tally struct {
	fs             string
	seconds, cpu   float64 // charged, and used
	ready          bool
	rounds, states int
	failures       []failure
}

// A failure is a title, with the number of events that had it and the first of them.
type failure struct {
	title string
	count int
	first event
}

// tallyOf reads the whole lines of a console. It returns an error if the loop is broken.
func tallyOf(console string) (t tally, _ error) {
	for line := range strings.Lines(console) {
		_, text, isEvent := strings.Cut(line, eventPrefix)
		if !isEvent || !strings.HasSuffix(line, "\n") {
			continue
		}
		var e event
		if err := json.Unmarshal([]byte(text), &e); err != nil {
			return t, fmt.Errorf("a garbled event, %q: %w", text, err)
		}
		switch e.Kind {
		case ready:
			t.ready = true
		case recorded:
			t.rounds++
		case checked:
			t.states++
		case broken:
			return t, fmt.Errorf("in the guest: %s", e.Error)
		}
		for _, title := range e.Failures {
			t.addFailure(title, e)
		}
	}
	return t, nil
}

func (t *tally) addFailure(title string, e event) {
	i := slices.IndexFunc(t.failures, func(f failure) bool { return f.title == title })
	if i < 0 {
		i, t.failures = len(t.failures), append(t.failures, failure{title: title, first: e})
	}
	t.failures[i].count++
}
