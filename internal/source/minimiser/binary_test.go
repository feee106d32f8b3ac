package minimiser_test

import (
	"context"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/source/minimiser"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func TestBinaryDataIsShortened(t *testing.T) {
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, _ := set.Get("btrfs")
	const call = "ioctl BTRFS_IOC_ENCODED_WRITE a iov.0.addr="
	w, err := workload.Parse("w", []byte(call+"`0102030405060708`"), spec.Ioctls())
	if err != nil {
		t.Fatal(err)
	}
	got, err := minimiser.Minimise(t.Context(), w, spec.Ioctls(), func(_ context.Context, w *workload.Workload) (bool, error) {
		return strings.Contains(w.String(), "`0102"), nil
	})
	if err != nil || got.String() != call+"`0102`\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
