package kernel

import (
	"testing"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func TestAddedModules(t *testing.T) {
	k := modularKernel(t)
	dir := files{
		"mine.ko":  kerneltest.Module("depends=other", "vermagic="+k.Release+" SMP"),
		"other.ko": kerneltest.Module(),
		"old.ko":   kerneltest.Module("vermagic=5.0.0-1 SMP"),
	}.Write(t, t.TempDir())
	more, err := k.With([]string{dir, dir + "/absent"})
	if err != nil {
		t.Fatal(err)
	}
	modules, err := more.Modules([]string{"mine"})
	if err != nil || len(modules) != 2 || more.ID == k.ID || more.Has("mine") != nil {
		t.Errorf("got %d modules, %v", len(modules), err)
	}
	_, err = more.Modules([]string{"old"})
	wantBadKernel(t, err, "built for Linux 5.0.0-1")
	wantBadKernel(t, k.Has("mine"), "no module mine")
}
