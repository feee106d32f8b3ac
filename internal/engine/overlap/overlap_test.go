package overlap_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/screen"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/source/generator"
)

func open(t *testing.T, threadsFirst bool, bugs ...fake.Bug) enginetest.Rig {
	k := enginetest.With(bugs...)
	k.ThreadsFirst = threadsFirst
	return enginetest.Open(t, k, func(c *engine.Config) { c.Confirm = 1 })
}

func TestEitherOrderIsRight(t *testing.T) {
	for _, c := range []struct {
		text           string
		tried, fitting int
	}{
		{"& write a 0 4k;write a 0 4k;wait;fsync a", 2, 1},
		{"creat a;& append a 10;append a 20;fsync a;wait;fsync a", 2, 1},
		{"creat a;sync;? & rename a b;? chmod a 600;sync", 2, 1},
		{"creat a;& truncate a 8k;write a 0 4k;wait;fsync a", 2, 2},
		{"& write a 0 4k;& write b 0 4k;mkdir c;fsync c;wait;sync", 1, 1},
		{"write a 0 4k;write b 0 4k;sync;write a 0 4k;write b 0 4k;& fsync a;rename b a;wait", 1, 1},
		{"& write a 0 1;write a 0 1;wait;& chmod a 600;chmod a 700;wait;sync", 3, 1},
	} {
		for _, threadsFirst := range []bool{false, true} {
			r := open(t, threadsFirst).Run(t, c.text)
			if s := r.Overlap.Summary; len(r.Findings) > 0 || s.Doubt != "" || s.Tried != c.tried || s.Fitting != c.fitting {
				t.Errorf("%s, with threads first %t: %q, %+v", c.text, threadsFirst, enginetest.Titles(r), s)
			}
		}
	}
}

// With NoFlush every promise is broken, so the findings show which have been made.
func TestAPromiseCoversWhatHadReturned(t *testing.T) {
	const before = "write a 0 4k;remount;"
	for text, want := range map[string]int{ // the operation whose promise is broken
		"chmod a 600;& fsync a;wait":                  4,
		"& fsync a;chmod a 600;wait":                  0,
		"& chmod a 600;fsync a;wait":                  0,
		"& chmod a 600;wait;fsync a":                  5,
		"& write b 0 1;chmod a 600;fsync a;wait":      5,
		"& swrite b 0 1;chmod a 600;fsync a;wait":     5,
		"& fsync .;chmod a 600;fsync a;wait":          5,
		"& chmod a 700;chmod a 600;creat b;wait;sync": 7,
	} {
		for _, threadsFirst := range []bool{false, true} {
			r, got := open(t, threadsFirst, fake.NoFlush).Run(t, before+text), 0
			for _, f := range r.Findings {
				if f.Subject == "the mode" {
					got = f.PromisedAt
				}
			}
			if got != want {
				t.Errorf("%s, with threads first %t: the mode is promised by %d, want %d", text, threadsFirst, got, want)
			}
		}
	}
}

func TestHolds(t *testing.T) {
	rig := open(t, true)
	for text, want := range map[string]record.Hold{
		"hold write 2;& fsync a;& creat b;wait": {Index: 1, Reached: true},
		"hold flush;& fsync a;creat b;wait":     {Index: 1, Reached: true, Blocked: true, By: 3},
		"hold write;fsync a":                    {Index: 1, Reached: true, Blocked: true, By: 2},
		"hold write 99;& fsync a;creat b":       {Index: 1},
	} {
		r := rig.Run(t, "write a 0 4k;"+text)
		got := *r.Recording.Windows[0].Hold
		if got.Reached && (got.Until < got.From || got.Entry < got.From) {
			t.Errorf("%s: the positions are out of order in %+v", text, got)
		}
		if got.From, got.Until, got.Entry = 0, 0, 0; got != want || len(r.Findings) > 0 {
			t.Errorf("%s gives %+v and %q, want %+v", text, got, enginetest.Titles(r), want)
		}
		if noted := strings.Contains(report.Text(r, nil), "held nothing"); noted == want.Reached {
			t.Errorf("%s is reported as:\n%s", text, report.Text(r, nil))
		}
	}
}

func TestTooManyOrdersLeaveTheStructure(t *testing.T) {
	const text = "creat a;& chmod a 1;& chmod a 2;& chmod a 3;chmod a 4;wait;fsync a"
	r := open(t, false, fake.NoFlush).Run(t, "creat b;fsync b;"+text)
	if titles := enginetest.Titles(r); len(titles) == 0 || strings.Contains(fmt.Sprint(titles), "mode") {
		t.Errorf("want findings only from before the window: %q", titles)
	}
	if got := report.Text(r, nil); !strings.Contains(got, "from line 4 on, only the structure") {
		t.Errorf("the limit is not noted in:\n%s", got)
	}
	if r := open(t, false, fake.Miscounts).Run(t, text); len(r.Findings) == 0 {
		t.Error("the checker's complaint is lost")
	}
}

func TestAThreadMayNotFailUnasked(t *testing.T) {
	_, err := open(t, false).Try(t, "& fsync missing;creat a;wait")
	if failed, ok := errors.AsType[*record.OpError](err); !ok || failed.Op.Line != 1 {
		t.Errorf("got %v", err)
	}
}

func TestScreenVerifyAndPursue(t *testing.T) {
	rig := open(t, true, fake.NoFlush)
	w := enginetest.Workload(t, "write a 0 4k;hold write;& fsync a;write b 0 4k;fsync b")
	screened, err := engine.Screen(t.Context(), rig.Pool, rig.Target, w, rig.Effort, &screen.Experience{})
	enginetest.Check(t, err)
	verified, err := engine.Verify(t.Context(), rig.Pool, rig.Target, screened, rig.Effort)
	enginetest.Check(t, err)
	if len(verified.Findings) == 0 || !slices.Equal(enginetest.Titles(screened), enginetest.Titles(verified)) {
		t.Fatalf("screened %q, verified %q", enginetest.Titles(screened), enginetest.Titles(verified))
	}
	pursued, err := engine.Pursue(t.Context(), rig.Pool, rig.Target, verified, verified.Findings[0], rig.Effort)
	enginetest.Check(t, err)
	text := report.Text(pursued, []string{""})
	for _, part := range []string{"line 3, & fsync a, ran together with lines 4 and 5", "from line 3 until line 4 blocked", "2 of 2"} {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestRandomThreadsRaiseNoAlarm(t *testing.T) {
	rigs := []enginetest.Rig{open(t, false), open(t, true)}
	reordered := 0
	for seed := range uint64(60) {
		w := generator.Threaded(rand.New(rand.NewPCG(seed, 0)), enginetest.Workload(t, enginetest.Random(seed, 8)))
		r := rigs[seed%2].Run(t, w.String())
		if len(r.Findings) > 0 {
			t.Fatalf("seed %d:\n%s%s", seed, w, report.Text(r, nil))
		}
		// The operations of fakefs are whole, so some order fits.
		if strings.HasPrefix(r.Overlap.Doubt, "no order") {
			t.Errorf("seed %d: %s:\n%s", seed, r.Overlap.Doubt, w)
		}
		if r.Overlap.Tried > 1 {
			reordered++
		}
	}
	if reordered == 0 {
		t.Error("no workload has two orders")
	}
}
