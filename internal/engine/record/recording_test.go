package record

import (
	"testing"

	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

func TestEndingAt(t *testing.T) {
	mark, write := statex.Entry{Kind: statex.Mark}, statex.Entry{Kind: statex.Write}
	r := &Recording{Log: []statex.Entry{mark, write, mark, write, mark, write, mark}, Spans: []Span{{Start: 0, End: 2}}, settled: 4}
	for pos, want := range []Ending{"", "", "", "", BackgroundWork, BackgroundWork, Unmounting, Unmounting} {
		if got := r.EndingAt(pos); got != want {
			t.Errorf("at %d: got %q, want %q", pos, got, want)
		}
		if at := r.MomentAt(pos); pos > 2 && at != (verifier.Moment{Done: 1, Started: 1}) {
			t.Errorf("at %d: the moment is %+v", pos, at)
		}
	}
}
