package agent

import "testing"

func TestCountRequests(t *testing.T) {
	const diskstats = ` 254       0 vda 31 0 1730 12 7 2 96 40 1 52 60 0 0 0 0 3 8
 254      16 vdb 100 0 800 9 20 0 160 5 2 14 14
`
	if completed, inFlight := countRequests(diskstats); completed != 158 || inFlight != 3 {
		t.Errorf("got %d completed and %d in flight", completed, inFlight)
	}
}
