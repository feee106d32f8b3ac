package work_test

import (
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/report"
)

func TestFindingKeepsOnlyADeviceThatItNeeds(t *testing.T) {
	t.Parallel()
	for _, needed := range []bool{true, false} {
		k := enginetest.With()
		k.Trap = func(m *fake.Machine, r protocol.Request) fake.Failure {
			if _, does := r.(protocol.Do); does && m.Has("a") && (m.Shape.FUA || !needed) {
				return fake.Warns
			}
			return fake.None
		}
		r := openRunner(t, k)
		r.Setting.FS = "fakefs"
		in := work.Input{Variant: work.Variant{Mount: "ro", Device: work.FUA}, Text: lines("creat a;sync")}
		found := do(t, r, work.Job{Task: work.Screen, Input: in})
		outcome := do(t, r, work.Job{Task: work.Triage, Input: in, Sought: found.Symptoms()[0]})
		finding, err := report.Load(kept(t, outcome, r.Incoming).Dir)
		enginetest.Check(t, err)
		want := map[bool]work.Device{true: work.FUA}[needed]
		if outcome.Input.Variant != (work.Variant{Device: want}) || work.DeviceOf(finding.Flags, r.Recipe) != want {
			t.Errorf("got %+v and the flags %+v, want only %q", outcome.Input.Variant, finding.Flags, want)
		}
	}
}
