package work

import (
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

func TestSameDamageNeedsThePathAndTheLevel(t *testing.T) {
	finding := func(level specs.Level, path, title string) explore.Finding {
		symptom := verifier.Symptom{Level: level, Code: verifier.ProgramLosesData, Detail: title}
		return explore.Finding{Finding: verifier.Finding{Symptom: symptom, Path: path}}
	}
	flat := &engine.Result{Exploration: explore.Exploration{Findings: []explore.Finding{
		finding(specs.Bug, "", "no path"), finding(specs.Convention, "foo", "milder"), finding(specs.Bug, "foo", "lost"),
	}}}
	for path, want := range map[string]string{"foo": "lost", "bar": "", "": ""} {
		if got, ok := sameDamage(finding(specs.Bug, path, "foreign"), flat); got.Title != want || ok != (want != "") {
			t.Errorf("for %q: got %+v, want the title %q", path, got, want)
		}
	}
}
