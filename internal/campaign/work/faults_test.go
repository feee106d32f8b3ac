package work_test

import (
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/report"
)

func TestTriageKeepsAFaultOnlyIfTheFindingNeedsIt(t *testing.T) {
	t.Parallel()
	spec := enginetest.Spec(t, "[[promise]]\nrule = 'survives-write-errors'\nlevel = 'bug'\nsource = 'the test'\n")
	for _, c := range []struct {
		bug        fake.Bug
		text, want string
	}{
		{fake.HidesErrors, "mkdir D;sync;write a 0 4k;chmod a 600;fail write;fsync a;creat b", "write a 0 4k;fail write;fsync a"},
		{fake.ForgetsName, "fail flush 9;creat a;fsync a", "creat a;fsync a"},
		{fake.ForgetsName, "fill full;sync;creat a;fsync a", "creat a;fsync a"},
	} {
		r := &work.Runner{Spec: spec, Setting: report.Setting{FS: "fakefs"}, Programs: []report.Tool{},
			Out: t.TempDir(), Incoming: t.TempDir()}
		config := enginetest.Config(enginetest.With(c.bug), enginetest.Profile(t, spec, ""))
		config.Confirm = 2
		enginetest.Check(t, r.Open(t.Context(), enginetest.Cache(t), config))
		t.Cleanup(func() { enginetest.Check(t, r.Close()) })

		in := work.Input{Text: lines(c.text)}
		screened := do(t, r, work.Job{Task: work.Screen, Input: in})
		outcome := do(t, r, work.Job{Task: work.Triage, Input: in, Sought: screened.Symptoms()[0], Site: screened.Clues[0].Site})
		_, err := report.Load(kept(t, outcome, r.Incoming).Dir)
		if outcome.Input.Text != lines(c.want) || err != nil {
			t.Errorf("%s is minimised to %q, whose folder gives %v", c.text, outcome.Input.Text, err)
		}
	}
}
