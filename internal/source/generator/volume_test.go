package generator

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func TestModelOfVolumes(t *testing.T) {
	// The lines with "?" are those that must fail.
	script := `subvol A
		subvol A/N
		mkdir A/d
		write A/d/foo 0 1
		creat A/N/inner
		? link A/d/foo bar
		? rename A/d/foo bar
		? rename A/d B
		link A/d/foo A/bar
		snapshot A S
		? snapshot A S
		? snapshot A/d T
		fsync S/d/foo
		? fsync S/N/inner
		? creat S/N/new
		? rename S/bar A/baz
		snapshot S S/d/again
		unlink S/d/again/bar
		fsync S/bar
		? subvol-delete A
		? subvol-delete A/d
		rename A/N N
		subvol-delete A
		? fsync A/bar
		snapshot . R
		? fsync R/N/inner`
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, _ := set.Get("btrfs")
	profile, _ := spec.Profile(specs.Options{})
	g, err := New(spec, profile, nil)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := workload.Parse("volumes.pcw", []byte(script), spec.Ioctls())
	if err != nil {
		t.Fatal(err)
	}
	w := newTree()
	for _, op := range parsed.Ops {
		if ok := g.apply(w, op); ok == op.MayFail {
			t.Errorf("%s: the model says %v", strings.TrimPrefix(op.String(), "? "), ok)
		}
	}
}
