package specs_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func builtInSpec(t testing.TB, name string) *specs.Spec {
	t.Helper()
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get(name)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

// Every shipped workload parses for btrfs. For ext4 it parses too, unless it needs subvolumes or clones.
// One with ioctls need parse only for its own file system.
func TestShippedWorkloads(t *testing.T) {
	files, err := filepath.Glob("../workloads/*.pcw")
	if err != nil || len(files) == 0 {
		t.Fatalf("no workloads: %v", err)
	}
	btrfs, ext4 := builtInSpec(t, "btrfs").Ioctls(), builtInSpec(t, "ext4").Ioctls()
	subvolumes := regexp.MustCompile(`(?m)^(subvol|snapshot|clone)`)
	for _, file := range files {
		if h, _ := workload.ReadHeader(file); len(h.FS) == 1 && usesIoctls(t, file) {
			if _, err := workload.ReadFile(file, builtInSpec(t, h.FS[0]).Ioctls()); err != nil {
				t.Error(err)
			}
			continue
		}
		w, err := workload.ReadFile(file, btrfs)
		if err != nil {
			t.Error(err)
			continue
		}
		if again, err := workload.Parse(file, []byte(w.String()), btrfs); err != nil || again.String() != w.String() {
			t.Errorf("%s does not survive being written and read: %v", file, err)
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var want error
		if subvolumes.Match(text) {
			want = workload.ErrUnsupported
		}
		if _, err := workload.ReadFile(file, ext4); !errors.Is(err, want) {
			t.Errorf("%s on ext4: got %v, want %v", file, err, want)
		}
	}
}

func usesIoctls(t *testing.T, file string) bool {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^ioctl `).Match(text)
}
