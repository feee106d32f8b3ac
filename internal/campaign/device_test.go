package campaign

import (
	"testing"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
)

func with(d work.Device) func(Plan) bool {
	return func(p Plan) bool { return p.Job.Variant.Device == d }
}

func TestSomeWorkloadsGetADevice(t *testing.T) {
	all := plans(t, newFuzzer(t, Fuzzing{Vary: true}), firstDevice-50, 250, nil)
	if overlap, fua := countOf(all, with(work.Overlap)), countOf(all, with(work.FUA)); overlap < 8 || overlap > 40 ||
		fua < 3 || fua > 25 || countOf(all[:50], with("")) != 50 {
		t.Errorf("%d have overlap and %d FUA, and %d of the first 50 neither", overlap, fua, countOf(all[:50], with("")))
	}
	f := newFuzzer(t, Fuzzing{Vary: true, Recipe: report.Recipe{Overlap: true}})
	variants := len(f.variants.arms)
	all = plans(t, f, firstDevice, 200, func(p Plan) (o work.Outcome) {
		if with(work.FUA)(p) {
			o.Trouble = work.Unusable
		}
		return o
	})
	if countOf(all, with("")) != len(all)-1 || len(f.variants.arms) != variants {
		t.Errorf("with --overlap and a kernel that lacks FUA, %d of %d have no device, and %d of %d variants are left",
			countOf(all, with("")), len(all), len(f.variants.arms), variants)
	}
}
