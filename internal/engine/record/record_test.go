package record_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

func TestSpansHoldTheWritesOfTheirOperations(t *testing.T) {
	t.Parallel()
	rig := enginetest.Open(t, enginetest.With())
	w := enginetest.Workload(t, "write a 0 8k;? unlink b;fsync a;creat c")
	// The first machine is lost half way, and nothing of its recording may be left.
	rig.Kernel.Trap = func(m *fake.Machine, _ protocol.Request) fake.Failure {
		if origins, _ := rig.Kernel.Started(); len(origins) == 1 && m.Has("a") {
			return fake.IsLost
		}
		return fake.None
	}
	r, findings, err := record.Record(t.Context(), driver.ForJob(rig.Pool), rig.Target, record.Workload(w))
	if err != nil || len(findings) > 0 || len(r.Spans) != len(w.Ops) || len(r.Results) != len(w.Ops) {
		t.Fatalf("got %+v, %v, %v", r, findings, err)
	}
	// The fsync writes two blocks of data, the table and the superblock.
	for i, want := range []int{0, 0, 4, 0} {
		span := r.Spans[i]
		if got := r.WritesBefore(span.End) - r.WritesBefore(span.Start); got != want || r.Succeeded(i) != (i != 1) {
			t.Errorf("%s has %d writes and %+v, want %d", w.Ops[i], got, span, want)
		}
		during, after := r.MomentAt(span.End), r.MomentAt(r.Returned(i+1))
		if during != (verifier.Moment{Done: i, Started: i + 1}) ||
			after != (verifier.Moment{Done: i + 1, Started: i + 1}) {
			t.Errorf("%s: the moment is %+v during it, and %+v after it", w.Ops[i], during, after)
		}
	}
	if r.EndingAt(r.Returned(4)) != "" || r.EndingAt(len(r.Log)) != record.Unmounting || r.Count(statex.Write) <= 4 {
		t.Errorf("the unmount is not in %+v", r.Spans)
	}
	if flush := r.NextFlush(r.Spans[0].Start); r.Log[flush].Kind != statex.Flush || r.WritesBefore(flush) != 3 {
		t.Errorf("the first flush comes after %d writes, want 3", r.WritesBefore(flush))
	}
}

func TestErrnos(t *testing.T) {
	t.Parallel()
	rig, w := enginetest.Open(t, enginetest.With()), enginetest.Workload(t, "mkdir D;? mkdir D")
	errnos, err := record.Errnos(t.Context(), rig.Pool, rig.Target, w)
	if err != nil || !slices.Equal(errnos, []syscall.Errno{0, syscall.EEXIST}) {
		t.Errorf("got %v, %v", errnos, err)
	}
	rig.Kernel.Trap = func(*fake.Machine, protocol.Request) fake.Failure { return fake.Dies }
	if errnos, err := record.Errnos(t.Context(), rig.Pool, rig.Target, w); err == nil {
		t.Errorf("a kernel that dies gives %v", errnos)
	}
}
