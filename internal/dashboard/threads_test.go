package dashboard

import (
	"slices"
	"testing"

	"github.com/powercut/powercut/internal/report"
)

func TestPictureOfOverlappingOperations(t *testing.T) {
	// The second operation runs within the first, whose write is held until after the cut.
	k := timeline("( w ( w f ) | w f ) ( )")
	k.Operations[0].Return, k.Operations[1].Return = 8, 5
	k.Crash.Done, k.Crash.Started = 0, 2
	k.Crash.Holds = []report.Hold{{Operation: 1, Request: 6}}
	p := newPicture(k)
	want := picture{
		Before: []row{{Operation: &k.Operations[0], Note: "starts, and does not return"},
			{Note: "meanwhile", Marks: []mark{{Look: flushed, Label: "1"}}},
			{Operation: &k.Operations[1], Marks: []mark{{Look: flushed, Label: "2"}, {Look: flush, Label: "flush"}}}},
		After: []row{{Note: "meanwhile", Marks: []mark{{Look: unsent, Label: "3 held"}, {Look: unsent, Label: "flush"}}},
			{Operation: &k.Operations[0], Note: "returns"}, {Operation: &k.Operations[2]}},
		Holds: []string{"For operation 1, the disk held write 3 (0 bytes at sector 0) until the threads were awaited."},
	}
	if spell(p.Before) != spell(want.Before) || spell(p.After) != spell(want.After) {
		t.Errorf("got %s | %s\nwant %s | %s", spell(p.Before), spell(p.After), spell(want.Before), spell(want.After))
	}
	if !slices.Equal(p.Holds, want.Holds) || p.Cut != "during operation 1; no completed write is lost" {
		t.Errorf("got %q and %q", p.Holds, p.Cut)
	}
}
