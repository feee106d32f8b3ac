package verifier

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/specs"
)

func TestUnflushedSyncExcusesNoOopsOrHang(t *testing.T) {
	o := &Oracle{syncTimes: []int{2}}
	lost := Finding{Level: specs.Bug, Kind: LostName, Title: "a name is gone"}
	logged := Finding{Level: specs.Bug, Kind: KernelReport, Title: "the kernel logs: bad inode"}
	oops := Finding{Level: specs.Bug, Kind: KernelReport, Title: "kernel BUG in f"}
	hang := Finding{Level: specs.Bug, Kind: Hang, Title: "hang during mount"}
	unflushed := Finding{Level: specs.Bug, Kind: LostData, Title: UnflushedSync}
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
		if got := o.BlameFlush(test.found, "the driver", test.write, test.cut); !slices.EqualFunc(got, test.want, Finding.Same) {
			t.Errorf("%v become %v, want %v", test.found, got, test.want)
		}
	}
}
