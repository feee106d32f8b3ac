package explore_test

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
)

const readAheadSpec = `[read_ahead]
kib = 128
header = "7b"
size_at = [0]
needed = "a needed read has failed"
source = "the test"
`

// bigTables makes each commit write several blocks, which the next mount reads ahead.
const bigTables = "repeat 90 creat file-with-a-long-name-%d;sync;write a 0 4k;fsync a;rename a b;fsync b"

// runReadingAhead explores on a kernel that reads ahead, with a spec that describes that or not.
func runReadingAhead(t *testing.T, k *fake.Kernel, spec string) *engine.Result {
	t.Helper()
	k.ReadsAhead = true
	rig := enginetest.Open(t, k, func(c *engine.Config) {
		c.Profile, c.Confirm, c.Audit = enginetest.Profile(t, enginetest.Spec(t, spec), ""), 0, 10
	})
	result := rig.Run(t, bigTables)
	if !result.Exhaustive || len(result.Disagreements) > 0 {
		t.Fatalf("exhaustive: %t; disagreements: %q", result.Exhaustive, result.Disagreements)
	}
	return result
}

func TestRefusalsSpareRecoveriesAndKeepFindings(t *testing.T) {
	for _, bugs := range [][]fake.Bug{nil, {fake.NoBarrier}, {fake.NoFlush}} {
		plain := runReadingAhead(t, enginetest.With(bugs...), "")
		refused := runReadingAhead(t, enginetest.With(bugs...), readAheadSpec)
		want, got := enginetest.Titles(plain), enginetest.Titles(refused)
		if !slices.Equal(got, want) || (len(got) > 0) != (len(bugs) > 0) || refused.Recoveries >= plain.Recoveries {
			t.Errorf("%v: %q in %d recoveries, and without refusals %q in %d",
				bugs, got, refused.Recoveries, want, plain.Recoveries)
		}
	}
}

func TestWhatRefusalsCauseIsNoFinding(t *testing.T) {
	plain := runReadingAhead(t, enginetest.With(), "")
	for message, wasted := range map[string][2]int{
		"a needed read has failed":             {3, 3},
		"fakefs error: in words of its choice": {2, 3},
	} {
		result := runReadingAhead(t, &fake.Kernel{OnRefusal: message}, readAheadSpec)
		more := result.Recoveries - plain.Recoveries
		if len(result.Findings) > 0 || more < wasted[0] || more > wasted[1] {
			t.Errorf("%s: %q, in %d more recoveries", message, enginetest.Titles(result), more)
		}
	}
}

func TestOopsThatRefusalsCauseIsNoFinding(t *testing.T) {
	for _, failure := range []fake.Failure{fake.Warns, fake.Dies} {
		sprung := false
		k := &fake.Kernel{Trap: func(m *fake.Machine, r protocol.Request) fake.Failure {
			if _, walk := r.(protocol.Walk); walk && m.Refused() {
				sprung = true
				return failure
			}
			return fake.None
		}}
		if result := runReadingAhead(t, k, readAheadSpec); len(result.Findings) > 0 || !sprung {
			t.Errorf("failure %d, sprung %t: %q", failure, sprung, enginetest.Titles(result))
		}
	}
}
