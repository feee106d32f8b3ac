package dashboard

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/campaign"
)

func TestPlots(t *testing.T) {
	// A resumed campaign samples twice at almost one time.
	samples := []campaign.Sample{{}, {Seconds: 300, Workloads: 600, Coverage: 1500},
		{Seconds: 300.01, Workloads: 601, Coverage: 1500}}
	all := plots(samples, campaign.Status{Seconds: 600, Workloads: 900, Coverage: 2500})
	covered, rate, idle := all[0], all[1], all[2]
	want := []tick{{100, "0"}, {80, "500"}, {60, "1,000"}, {40, "1,500"}, {20, "2,000"}, {0, "2,500"}}
	if !slices.Equal(covered.Y, want) {
		t.Errorf("the axis of coverage is %v", covered.Y)
	}
	if covered.Line != "0.00,100.00 50.00,40.00 100.00,0.00 " || covered.TimeUnit != "minutes" ||
		covered.X[1] != (tick{20, "2"}) {
		t.Errorf("got %+v", covered)
	}
	if rate.Line != "0.00,0.00 50.00,0.00 50.00,50.00 100.00,50.00 " || rate.Y[len(rate.Y)-1] != (tick{0, "2"}) {
		t.Errorf("got %+v", rate)
	}
	if !slices.Equal(idle.Y, []tick{{100, "0"}, {0, "1"}}) {
		t.Errorf("the axis of a rate of 0 is %v", idle.Y)
	}
	if all := plots(nil, campaign.Status{}); all != nil {
		t.Errorf("a new campaign has %v", all)
	}
}
