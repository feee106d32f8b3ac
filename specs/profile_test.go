package specs_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
)

func profile(t *testing.T, spec *specs.Spec, options specs.Options) *specs.Profile {
	t.Helper()
	p, err := spec.Profile(options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestModesSelectPromises(t *testing.T) {
	for _, c := range []struct {
		fs      string
		options specs.Options
		rule    specs.Rule
		want    bool
	}{
		{"ext4", specs.Options{}, specs.NoForeignData, true},
		{"ext4", specs.Options{Mount: "noatime, data=writeback"}, specs.NoForeignData, true},
		{"ext4", specs.Options{Mount: "data=writeback,data=ordered"}, specs.NoForeignData, true},
		{"ext4", specs.Options{Recover: "data=writeback"}, specs.NoForeignData, true},
		{"ext4", specs.Options{Mkfs: "-O fast_commit"}, specs.AtomicRename, true},
		{"ext4", specs.Options{Mkfs: "-O quota,^has_journal"}, specs.AtomicRename, false},
		{"ext4", specs.Options{Mkfs: "-O^has_journal"}, specs.AtomicRename, false},
		{"ext4", specs.Options{Mkfs: "-O ^has_journal -O has_journal"}, specs.AtomicRename, true},
		{"ext4", specs.Options{Mkfs: "-L ^has_journal"}, specs.AtomicRename, true},
		{"f2fs", specs.Options{}, specs.NoForeignData, false},
		{"f2fs", specs.Options{Mount: "fsync_mode=strict"}, specs.NoForeignData, true},
		{"f2fs", specs.Options{Mount: "fsync_mode=strict,fsync_mode=posix"}, specs.NoForeignData, false},
		{"f2fs", specs.Options{Mount: "fsync_mode=nobarrier"}, specs.FsyncKeepsFile, false},
		{"f2fs", specs.Options{Mount: "fsync_mode=nobarrier"}, specs.SyncKeepsAll, true},
	} {
		promise, got := profile(t, builtInSpec(t, c.fs), c.options).Promises[c.rule]
		if got != c.want || got && (promise.Source == "" || promise.Level == "") {
			t.Errorf("%s %+v: %s is %+v, want it held: %v", c.fs, c.options, c.rule, promise, c.want)
		}
	}
}

// Running without barriers is the control that must be reported.
func TestNoBarrierWithdrawsNothing(t *testing.T) {
	for _, fs := range []string{"btrfs", "ext4", "f2fs", "xfs"} {
		spec := builtInSpec(t, fs)
		want := profile(t, spec, specs.Options{}).Promises
		if got := profile(t, spec, specs.Options{Mount: "barrier=0,nobarrier"}).Promises; !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", fs, got, want)
		}
	}
}

func TestModesChangeRecovery(t *testing.T) {
	ext4 := builtInSpec(t, "ext4")
	if got := profile(t, ext4, specs.Options{Mkfs: "-O ^has_journal"}).Steps; got[0] != specs.Repair {
		t.Errorf("without a journal the steps are %v", got)
	}
	if !profile(t, ext4, specs.Options{}).PlainData || profile(t, ext4, specs.Options{Mount: "data=journal"}).PlainData {
		t.Error("data=journal must turn PlainData off")
	}
	for fs, option := range map[string]string{"ext4": "noload", "xfs": "norecovery", "btrfs": "rescue=nologreplay", "f2fs": "disable_roll_forward"} {
		spec := builtInSpec(t, fs)
		p := profile(t, spec, specs.Options{Mount: "noatime", Recover: "ro," + option})
		if !p.SkipsReplay || p.RecoverOptions != p.MountOptions+",ro,"+option || !strings.HasSuffix(p.MountOptions, "noatime") {
			t.Errorf("%s: %q, then %q, skips replay: %v", fs, p.MountOptions, p.RecoverOptions, p.SkipsReplay)
		}
		if profile(t, spec, specs.Options{Recover: "ro"}).SkipsReplay {
			t.Errorf("%s: a read-only mount still replays", fs)
		}
	}
}

func TestMkfsOptionsMerge(t *testing.T) {
	text := strings.Replace(minimal, `"{device}"]`, `"-q", "-O", "a,b=1,c", "{device}", "100"]`+"\nlists = ['-O']", 1)
	set, err := specs.Load(writeSpec(t, "toy", text, ""))
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get("toy")
	if err != nil {
		t.Fatal(err)
	}
	p := profile(t, spec, specs.Options{Mkfs: `-O^a -L "my disk" -O b=2,d`})
	if want := []string{"mkfs.toy", "-q", "-L", "my disk", "-O", "c,^a,b=2,d", specs.Device, "100"}; !slices.Equal(p.Mkfs.Args, want) {
		t.Errorf("got %q, want %q", p.Mkfs.Args, want)
	}
	for _, bad := range []string{`-L "x`, "-O", "-L $(id)"} {
		if _, err := spec.Profile(specs.Options{Mkfs: bad}); err == nil {
			t.Errorf("%s is accepted", bad)
		}
	}
}

func TestPrograms(t *testing.T) {
	want := []specs.Program{{Name: "mke2fs", Package: "e2fsprogs"}, {Name: "e2fsck", Package: "e2fsprogs"}}
	if got := profile(t, builtInSpec(t, "ext4"), specs.Options{}).Programs(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The real mkfs takes the merged options, on a plain file, and the checker finds the result clean.
func TestRealTools(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	t.Setenv("MKE2FS_CONFIG", filepath.Join(t.TempDir(), "absent")) // as in the guest
	for fs, variants := range map[string][]string{
		"ext4":  {"", "-O fast_commit -b 4096 -J size=4", "-O 64bit,fast_commit,inline_data", "-O ^has_journal", "-b 1024 -E stride=4"},
		"btrfs": {"", "-O ^no-holes -n 65536", "-O extref -s 4096"},
		"xfs":   {"", "-m reflink=0,uuid=11111111-2222-4333-8444-555555555555 -s size=512"},
		"f2fs":  {"", "-O extra_attr -O compression -t 0"},
	} {
		for _, options := range variants {
			t.Run(fs+" "+options, func(t *testing.T) {
				p := profile(t, builtInSpec(t, fs), specs.Options{Mkfs: options})
				image := filepath.Join(t.TempDir(), "disk")
				if err := os.WriteFile(image, nil, 0o600); err != nil {
					t.Fatal(err)
				}
				if err := os.Truncate(image, p.DiskSize); err != nil {
					t.Fatal(err)
				}
				runClean(t, p.Mkfs, image)
				runClean(t, p.Check, image)
			})
		}
	}
}

func runClean(t *testing.T, c specs.Command, image string) {
	t.Helper()
	if _, err := exec.LookPath(c.Args[0]); err != nil {
		t.Skipf("%s is missing; it is in the package %s", c.Args[0], c.Package)
	}
	args := slices.Clone(c.Args)
	args[slices.Index(args, specs.Device)] = image
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), c.Env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	for line := range strings.Lines(string(out)) {
		for _, damage := range c.Damage {
			if damage.MatchString(line) {
				t.Errorf("%s on a new file system: %s", args[0], line)
			}
		}
	}
}
