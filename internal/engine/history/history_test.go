package history_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/history"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/workload"
)

// find also counts the operations that ran for it.
func find(t *testing.T, rig enginetest.Rig, source history.Source, w *workload.Workload) (history.Found, int) {
	t.Helper()
	before := rig.Kernel.Requests(protocol.Do{})
	found, err := source.Find(t.Context(), driver.ForJob(rig.Pool), rig.Target, w)
	enginetest.Check(t, err)
	return found, rig.Kernel.Requests(protocol.Do{}) - before
}

// spell returns all of a history as text, in which an empty map or list is the same as none.
func spell(t *testing.T, found history.Found) string {
	t.Helper()
	if found.History == nil {
		t.Fatalf("no history, but %+v", found.Findings)
	}
	text, err := json.Marshal(found.History)
	enginetest.Check(t, err)
	return strings.NewReplacer("{}", "null", "[]", "null").Replace(string(text))
}

func TestAllSourcesGiveTheSameHistory(t *testing.T) {
	t.Parallel()
	rig := enginetest.Open(t, enginetest.With())
	cached, prefixes := history.Cached{Cache: rig.Cache}, history.NewPrefixes(1<<24)
	// An open handle makes the rerun start again for each prefix.
	texts := []string{"write x 0 1;mkdir X;open @f y;write @f 0 5k;unlink y;append @f 1;close @f;creat z"}
	for seed := range uint64(12) {
		texts = append(texts, enginetest.Random(seed, 9))
	}
	for _, text := range texts {
		w := enginetest.Workload(t, text)
		plain, all := find(t, rig, history.Rerun{}, w)
		same := func(name string, source history.Source) (history.Found, int) {
			found, ran := find(t, rig, source, w)
			if got, want := spell(t, found), spell(t, plain); got != want {
				t.Errorf("%s, for %s:\n got %s\nwant %s", name, text, got, want)
			}
			return found, ran
		}
		same("an empty cache", cached)
		if _, ran := same("a full cache", cached); ran > 0 {
			t.Errorf("%d operations ran for a cached history", ran)
		}
		find(t, rig, prefixes, &workload.Workload{Ops: w.Ops[:len(w.Ops)/2]})
		half, ran := same("half of it known", prefixes)
		whole, _ := same("all of it known", prefixes)
		if half.Resumed == 0 || ran >= all || whole.Resumed < half.Resumed {
			t.Errorf("%s: resumed %d and then %d; %d of %d operations ran", text, half.Resumed, whole.Resumed, ran, all)
		}
	}
}

func TestNothingIsCachedThatMayNotHold(t *testing.T) {
	t.Parallel()
	rig := enginetest.Open(t, enginetest.With(fake.ForgetsXattr))
	sources := []history.Source{history.Cached{Cache: rig.Cache}, history.NewPrefixes(1 << 24)}
	for _, source := range sources {
		for range 2 {
			found, ran := find(t, rig, source, enginetest.Workload(t, "creat a;setxattr a user.a b"))
			if len(found.Findings) != 1 || ran == 0 {
				t.Errorf("%T: got %+v from %d operations, want the lost attribute", source, found.Findings, ran)
			}
		}
	}

	w := enginetest.Workload(t, "creat a")
	for _, base := range []string{"mkdir A", "mkdir B"} {
		derived, setup := rig, *rig.Setup
		var err error
		setup.Target, err = rig.Target.AfterOps(t.Context(), rig.Pool, enginetest.Workload(t, base).Ops)
		enginetest.Check(t, err)
		t.Cleanup(setup.Target.Close)
		derived.Setup = &setup
		want, _ := find(t, derived, history.Rerun{}, w)
		for _, source := range sources {
			if got, _ := find(t, derived, source, w); spell(t, got) != spell(t, want) {
				t.Errorf("%T: after %s, the history is that of another base image", source, base)
			}
		}
	}
}
