package target_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
)

func TestBaseImageIsMadeAndCheckedOnce(t *testing.T) {
	t.Parallel()
	spec, c := enginetest.Spec(t, ""), enginetest.Cache(t)
	open := func(mount string) enginetest.Rig {
		k := enginetest.With()
		return enginetest.OpenIn(t, c, k, enginetest.Config(k, enginetest.Profile(t, spec, mount)))
	}
	first, second, other := open(""), open(""), open("noflush")
	// The programs are mkfs and the checker.
	for i, want := range []int{2, 0, 1} {
		if got := []enginetest.Rig{first, second, other}[i].Kernel.Requests(protocol.Run{}); got != want {
			t.Errorf("opening %d runs %d programs, want %d", i, got, want)
		}
	}
	if second.Target.Identity != first.Target.Identity || other.Target.Identity == first.Target.Identity {
		t.Error("the identity does not follow the mount options")
	}
}

func TestWrongOptionsAndImagesAreBadInput(t *testing.T) {
	t.Parallel()
	spec, dir := enginetest.Spec(t, ""), t.TempDir()
	for name, size := range map[string]int{"odd": 100, "zeros": 2 << 20} {
		enginetest.Check(t, os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o644))
	}
	for _, c := range []struct {
		options specs.Options
		image   string
		step    engine.Step
		says    string
	}{
		{specs.Options{Mkfs: "-x"}, "", engine.Formatting, "takes no options"},
		{specs.Options{Mount: "bogus"}, "", engine.Mounting, "unknown option bogus"},
		{specs.Options{}, "odd", engine.Formatting, "not a whole number of sectors"},
		{specs.Options{}, "zeros", engine.Mounting, "no superblock"},
	} {
		profile, err := spec.Profile(c.options)
		enginetest.Check(t, err)
		k := enginetest.With()
		config := enginetest.Config(k, profile)
		if c.image != "" {
			config.Image = filepath.Join(dir, c.image)
		}
		_, err = engine.Open(t.Context(), enginetest.Cache(t), config)
		failure, _ := errors.AsType[engine.StepError](err)
		_, running := k.Started()
		if !usage.Is(err) || failure.Step != c.step || !strings.Contains(err.Error(), c.says) || running > 0 {
			t.Errorf("%+v: got %v in the step %q, with %d machines left", c, err, failure.Step, running)
		}
	}
}

func TestTargetsFromAnother(t *testing.T) {
	t.Parallel()
	spec := enginetest.Spec(t, "")
	rig := enginetest.Open(t, enginetest.With())
	plain, ops := rig.Target, enginetest.Workload(t, "write old 0 5k").Ops
	defer func() { rig.Target = plain }()

	after, err := plain.AfterOps(t.Context(), rig.Pool, ops)
	enginetest.Check(t, err)
	defer after.Close()
	rig.Target = after
	if result := rig.Run(t, "unlink old;sync"); result.Failed() {
		t.Errorf("got %q", enginetest.Titles(result))
	}

	// The same base image, as a file of the user's.
	data, err := io.ReadAll(io.NewSectionReader(after.Base, 0, after.Base.Size()))
	enginetest.Check(t, err)
	image := filepath.Join(t.TempDir(), "disk")
	enginetest.Check(t, os.WriteFile(image, data, 0o644))
	enginetest.Open(t, enginetest.With(), func(c *engine.Config) { c.Image = image }).Run(t, "unlink old")

	varied, err := plain.Vary(t.Context(), rig.Pool, enginetest.Profile(t, spec, "nobarrier"))
	enginetest.Check(t, err)
	defer varied.Close()
	rig.Target = varied
	if !rig.Run(t, "creat a;sync").Failed() {
		t.Error("the varied target does not have its mount option")
	}
	if _, err := plain.Vary(t.Context(), rig.Pool, enginetest.Profile(t, spec, "bogus")); !usage.Is(err) {
		t.Errorf("got %v for an unknown option", err)
	}

	rig.Kernel.Trap = func(*fake.Machine, protocol.Request) fake.Failure { return fake.Warns }
	if _, err := plain.AfterOps(t.Context(), rig.Pool, ops); !errors.Is(err, target.ErrBadBase) {
		t.Errorf("got %v from a kernel that warns", err)
	}
}
