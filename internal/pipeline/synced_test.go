package pipeline

import (
	"bytes"
	"slices"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
)

func TestUnflushedSyncExcusesNoOopsOrHang(t *testing.T) {
	const size = 16 * statex.BlockSize
	write := statex.Entry{Kind: statex.Write, Length: statex.BlockSize, Data: bytes.Repeat([]byte{1}, statex.BlockSize)}
	later := write
	later.Offset = statex.BlockSize
	mark := statex.Entry{Kind: statex.Mark}
	recording := &Recording{Log: []statex.Entry{mark, write, mark, later}, marks: []int{0, 2}}
	space, err := statex.NewSpace(bytes.NewReader(make([]byte, size)), size, recording.Log)
	if err != nil {
		t.Fatal(err)
	}
	states := slices.Collect(space.Enumerate(1))
	state := states[len(states)-1] // it has only the later write
	sync := validfinder.Step{Promise: validfinder.Promise{Scope: validfinder.Everything}}
	x := &exploration{
		Session: &Session{config: Config{Profile: &specs.Profile{UnflushedSync: "the driver"}}},
		result:  &Result{Recording: recording},
		history: &validfinder.History{Steps: []validfinder.Step{sync}},
	}
	lost := verifier.Finding{Level: specs.Bug, Kind: verifier.LostName, Title: "a name is gone"}
	unflushed := verifier.Finding{Level: specs.Bug, Kind: verifier.LostData, Title: verifier.UnflushedSync}
	stall := verifier.Finding{Level: specs.Advisory, Kind: verifier.Hang, Title: "hang during mount"}
	type findings = []verifier.Finding
	for _, test := range []struct{ found, want findings }{
		{findings{lost, errorLine()}, findings{unflushed}},
		{findings{oops(), hang()}, findings{oops(), hang()}},
		{findings{stall}, findings{stall}},
		{findings{lost, oops()}, findings{unflushed, oops()}},
	} {
		got := x.blameFlush(test.found, state)
		if !slices.EqualFunc(got, test.want, func(a, b verifier.Finding) bool { return titleOf(a) == titleOf(b) }) {
			t.Errorf("%v become %v, want %v", test.found, got, test.want)
		}
	}
}
