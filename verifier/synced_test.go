package verifier

import (
	"slices"
	"testing"
)

func TestUnflushedSyncExcusesNoOopsOrHang(t *testing.T) {
	o := &Oracle{syncTimes: []int{2}}
	lost, logged := bug(Symptom{Code: DurableNameGone}), bug(Symptom{Code: KernelLogsError})
	oops, hang := bug(Symptom{Code: KernelOops}), bug(Symptom{Code: GuestHung})
	unflushed := bug(Symptom{Code: UnflushedSync})
	same := func(a, b Finding) bool { return a.Symptom == b.Symptom }
	duringSync, afterSync := Moment{Done: 1, Started: 2}, Moment{Done: 2, Started: 2}
	type findings = []Finding
	for _, test := range []struct {
		write, cut  Moment
		found, want findings
	}{
		{duringSync, afterSync, findings{lost, logged}, findings{unflushed}},
		{duringSync, afterSync, findings{oops, hang}, findings{oops, hang}},
		{duringSync, afterSync, findings{lost, oops}, findings{unflushed, oops}},
		{duringSync, duringSync, findings{lost}, findings{lost}},
		{afterSync, afterSync, findings{lost}, findings{lost}},
	} {
		if got := o.BlameFlush(test.found, "the driver", test.write, test.cut); !slices.EqualFunc(got, test.want, same) {
			t.Errorf("%v become %v, want %v", test.found, got, test.want)
		}
	}
}
