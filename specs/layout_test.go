package specs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func onDisks(t *testing.T, fs, disks string) (*specs.Spec, *specs.Profile, error) {
	t.Helper()
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get(fs)
	if err != nil {
		t.Fatal(err)
	}
	profile, err := spec.Profile(specs.Options{Disks: disks})
	return spec, profile, err
}

func TestLayoutChangesTheCommands(t *testing.T) {
	for _, c := range []struct {
		fs, disks          string
		count              int
		mkfs, mount, check string // what each ends with
	}{
		{"xfs", "", 1, "-l agnum=0 {device}", "o", "phase2_threads=1 {device}"},
		{"xfs", "log", 2, "-l logdev=/dev/disk2,size=64m {device}", "o,logdev=/dev/disk2", "-l /dev/disk2 {device}"},
		{"btrfs", "RAID1", 2, "{device} /dev/disk2", "o,device=/dev/disk2", "--check-data-csum {device}"},
		{"btrfs", "raid1,missing=2", 2, "{device} /dev/disk2", "o,degraded", "--readonly {device}"},
		{"btrfs", "raid10, missing=3", 4, "/dev/disk4", "o,device=/dev/disk2,device=/dev/disk4,degraded", "{device}"},
	} {
		_, p, err := onDisks(t, c.fs, c.disks)
		if err != nil {
			t.Fatal(err)
		}
		mkfs, mount, check := strings.Join(p.Mkfs.Args, " "), p.Layout.WithOptions("o"), strings.Join(p.Check.Args, " ")
		if p.DiskCount() != c.count || !strings.HasSuffix(mkfs, c.mkfs) || mount != c.mount ||
			!strings.HasSuffix(check, c.check) {
			t.Errorf("%+v: got %d disks, %q, %q and %q", c, p.DiskCount(), mkfs, mount, check)
		}
		if whole := p.Layout.Whole().WithOptions(""); strings.Contains(whole, "degraded") {
			t.Errorf("%+v: the workload is mounted with %q", c, whole)
		}
	}
}

func TestLayoutIsRefused(t *testing.T) {
	for _, c := range []struct{ fs, disks, want string }{
		{"btrfs", "raid5", "it has raid1, raid10, spare"},
		{"vfat", "raid1", "only one disk"},
		{"xfs", "log,missing=2", "does not say that log survives"},
		{"btrfs", "raid1,missing=3", "from 1 to 2"},
		{"btrfs", "raid1,missing=0", "from 1 to 2"},
		{"btrfs", "raid1,2", "only missing=N"},
		{"btrfs", "raid1,missing=1,missing=2", "only missing=N"},
	} {
		if _, _, err := onDisks(t, c.fs, c.disks); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTablesKeptToALayout(t *testing.T) {
	for disks, want := range map[string]bool{"": false, "raid1": false, "spare": true} {
		spec, p, err := onDisks(t, "btrfs", disks)
		if err != nil {
			t.Fatal(err)
		}
		w, err := workload.Parse("w.pcw", []byte("sync\ndevice-add 3\n"), spec.Ioctls())
		if err != nil {
			t.Fatal(err)
		}
		err = p.CheckLayout(w)
		if (err == nil) != want || err != nil && !strings.Contains(err.Error(), "w.pcw:2: device-add needs other disks") {
			t.Errorf("%q: %v", disks, err)
		}
		generated := slices.ContainsFunc(spec.Generation().Actions, func(a specs.Action) bool {
			return a.Name == "device-add" && a.Available(p)
		})
		read := slices.ContainsFunc(p.Global, func(s specs.GlobalState) bool { return s.Name == "list of devices" })
		awaited := slices.ContainsFunc(p.Background, func(b specs.Background) bool {
			return slices.Contains(b.Program, "replace")
		})
		if generated != want || read != want || awaited != want {
			t.Errorf("%q: the command %t, the state %t, the background work %t", disks, generated, read, awaited)
		}
	}
}

func TestLinesThatLeaveTheCopiesUnequal(t *testing.T) {
	for _, c := range []struct {
		fs, disks, line string
		allowed         bool
	}{
		{"btrfs", "raid1", "crash", true},
		{"btrfs", "raid1,missing=1", "crash", false},
		{"btrfs", "raid1", "fail write", false},
		{"xfs", "log", "fail write", true},
	} {
		spec, p, err := onDisks(t, c.fs, c.disks)
		if err != nil {
			t.Fatal(err)
		}
		w, err := workload.Parse("w.pcw", []byte("creat a\n"+c.line+"\nsync\n"), spec.Ioctls())
		if err != nil {
			t.Fatal(err)
		}
		if err := p.CheckLayout(w); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestALayoutVoidsTheCheck(t *testing.T) {
	const line = "ERROR: super total bytes 536870912 smaller than real device(s) size 872415232"
	for disks, want := range map[string]bool{"raid1": false, "spare": true} {
		_, p, err := onDisks(t, "btrfs", disks)
		if err != nil {
			t.Fatal(err)
		}
		voids := func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) }
		if slices.ContainsFunc(p.Check.Void, voids) != want {
			t.Errorf("%s has %v", disks, p.Check.Void)
		}
	}
}
