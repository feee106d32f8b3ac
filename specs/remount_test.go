package specs_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func TestOptionsOfARemountSelectModes(t *testing.T) {
	spec := builtInSpec(t, "f2fs")
	first := profile(t, spec, specs.Options{Mount: "nolazytime,fsync_mode=nobarrier", Recover: "noatime"})
	got := first.With("fsync_mode=strict").With("lazytime")
	if got.MountOptions != "fsync_mode=strict,lazytime" || got.RecoverOptions != got.MountOptions+",noatime" {
		t.Errorf("it mounts with %q, and recovers with %q", got.MountOptions, got.RecoverOptions)
	}
	if want := profile(t, spec, specs.Options{Mount: "fsync_mode=strict"}); !maps.Equal(got.Promises, want.Promises) {
		t.Errorf("got the rules %v, want %v", got.Promises, want.Promises)
	}
	if _, held := first.Promises[specs.FsyncKeepsFile]; held {
		t.Error("With has changed its profile")
	}
}

func TestSwitchesLeaveTheUsersOptionsAlone(t *testing.T) {
	spec := builtInSpec(t, "f2fs")
	for mount, want := range map[string]bool{"": true, "fsync_mode=posix": false} {
		switches := spec.Switches(workload.Reconfigure, profile(t, spec, specs.Options{Mount: mount}))
		if slices.Contains(switches, "fsync_mode=strict") != want {
			t.Errorf("with %q: %q", mount, switches)
		}
	}
}
