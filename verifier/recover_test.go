package verifier_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

type reactions = map[string]reaction

const warningLine = "WARNING: CPU: 0 PID: 1 at fs/ext4/inode.c:1 ext4_evict_inode+0x10/0x20"

func recoverWith(t *testing.T, guest *fakeGuest, disk statex.Overlay, plan verifier.Plan) *verifier.Outcome {
	t.Helper()
	outcome, err := verifier.Recover(t.Context(), guest, disk, plan)
	noError(t, err)
	return outcome
}

func viewsOf(t *testing.T, outcome *verifier.Outcome, disk statex.Overlay, changed ...int64) []verifier.View {
	t.Helper()
	views, err := outcome.Views(disk, changed)
	noError(t, err)
	return views
}

func blockSet(blocks []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(blocks))) }

func loseFoo(t *tree.Tree) { delete(t.Inodes[rootID].Entries, "foo") }

func TestRecoverFindings(t *testing.T) {
	for _, c := range []struct {
		call     string
		reaction reaction
		want     string
		tainted  bool
	}{
		{"none", reaction{}, "ok", false},
		{"mount 1", reaction{errno: syscall.EUCLEAN, log: "EXT4-fs (vda): error loading journal"}, "bug unmountable", true},
		{"mount 2", reaction{errno: syscall.EUCLEAN}, "bug unmountable", true},
		{"check 1", reaction{exit: 4, output: "Pass 1: Checking\nInode 12, i_blocks is 8, should be 16.  Fix? no"}, "bug checker foo", false},
		{"check 1", reaction{exit: -int(syscall.SIGSEGV)}, "bug checker", false},
		{"protect 1", reaction{errno: syscall.EIO}, "bug unwritable", true},
		{"probe 1", reaction{errno: syscall.EROFS}, "bug unwritable", true},
		{"unmount 1", reaction{errno: syscall.EIO}, "bug unwritable", true},
		{"mount 1", reaction{log: warningLine}, "bug kernel-report", true},
		{"walk 2", reaction{log: "EXT4-fs error (device vda): ext4_lookup:1: bad inode"}, "bug kernel-report", true},
		{"mount 1", reaction{log: "EXT4-fs (vda): recovery complete"}, "ok", false},
		{"probe 1", reaction{err: &verifier.Stopped{During: "probe"}}, "bug kernel-report", true},
		{"mount 1", reaction{err: &verifier.Stopped{Hung: true, During: "mount"}}, "bug hang", true},
		{"check 1", reaction{err: &verifier.Stopped{Hung: true, During: "check"}}, "bug hang", true},
		{"walk 2", reaction{alter: loseFoo}, "bug lost-name foo", false},
		{"walk 1", reaction{alter: func(t *tree.Tree) { t.Faults = []tree.Fault{{Call: "read", Path: "foo", Errno: syscall.EIO}} }}, "bug lost-data foo", false},
	} {
		t.Run(c.call+" "+c.want, func(t *testing.T) {
			o := recoverWith(t, &fakeGuest{reactions: reactions{c.call: c.reaction}}, diskWith(), verifier.Plan{Profile: profileFor(t, "ext4")})
			if got := verdictOf(o.Findings); got != c.want || o.Tainted != c.tainted || o.Hung != (c.want == "bug hang") {
				t.Errorf("got %s, tainted %v, hung %v", got, o.Tainted, o.Hung)
			}
		})
	}
}

func TestToolFailureIsNoFinding(t *testing.T) {
	plan, broken := verifier.Plan{Profile: profileFor(t, "ext4"), Recrash: 1}, errors.New("the agent is gone")
	var failures []reactions
	for _, call := range []string{"mount 1", "walk 1", "protect 1", "probe 1", "unmount 1", "check 1", "mount 2", "walk 2", "unmount 2", "mount 3"} {
		failures = append(failures, reactions{call: {err: broken}})
	}
	for _, exit := range []int{16, 127, -int(syscall.SIGKILL), -int(syscall.SIGILL)} {
		failures = append(failures, reactions{"check 1": {exit: exit}})
	}
	for _, failure := range failures {
		if o, err := verifier.Recover(t.Context(), &fakeGuest{reactions: failure}, diskWith(), plan); err == nil || o != nil {
			t.Errorf("%+v: got %+v and error %v", failure, o, err)
		}
	}
}

func TestRecoverOrder(t *testing.T) {
	const replay, later = "mount walk protect probe unmount", " load check mount walk unmount"
	for _, c := range []struct {
		name, fs string
		options  specs.Options
		plan     verifier.Plan
		want     string
		views    int
	}{
		{"default", "ext4", specs.Options{}, verifier.Plan{}, "load " + replay + later, 1},
		{"fsck first", "ext4", specs.Options{}, verifier.Plan{FsckFirst: true}, "load repair " + replay + later, 1},
		{"fsck first with no repair", "btrfs", specs.Options{}, verifier.Plan{FsckFirst: true},
			strings.ReplaceAll("load check "+replay+later, " mount", " mount(subvolid=5,nodiscard,skip_balance)"), 1},
		{"no journal", "ext4", specs.Options{Mkfs: "-O ^has_journal"}, verifier.Plan{FsckFirst: true},
			"load repair check " + replay + " load mount walk unmount", 1},
		{"read-only", "ext4", specs.Options{Recover: "ro"}, verifier.Plan{}, "load mount(ro) walk unmount " + replay + later, 2},
		{"no replay", "ext4", specs.Options{Recover: "ro,noload"}, verifier.Plan{}, "load mount(ro,noload) walk unmount " + replay + later, 1},
		{"second failure", "ext4", specs.Options{}, verifier.Plan{Recrash: 1}, "load " + replay + later + " load " + replay + later, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			profile, err := specOf(t, c.fs).Profile(c.options)
			noError(t, err)
			c.plan.Profile = profile
			guest := &fakeGuest{}
			o := recoverWith(t, guest, diskWith(), c.plan)
			if got, views := strings.Join(guest.calls, " "), viewsOf(t, o, diskWith()); got != c.want || len(views) != c.views || len(o.Findings) > 0 {
				t.Errorf("got  %s\nwant %s\nwith %d views and %s", got, c.want, len(views), verdictOf(o.Findings))
			}
		})
	}
}

func TestSecondPowerFailure(t *testing.T) {
	plan := verifier.Plan{Profile: profileFor(t, "ext4"), Recrash: 5}
	const extra = 20
	o := recoverWith(t, &fakeGuest{reactions: reactions{"mount 3": {reads: []int64{extra}}}}, diskWith(), plan)
	views := viewsOf(t, o, diskWith())
	if o.Recrashes != 2 || o.RecrashesLeftOut != 0 || len(views) != 3 || views[0].SecondCrash || !views[2].SecondCrash || !slices.Contains(o.Reads.Used, extra) {
		t.Errorf("after each of the replay's two writes: got %+v", o)
	}
	o = recoverWith(t, &fakeGuest{reactions: reactions{"mount 3": {errno: syscall.EIO}}}, diskWith(), plan)
	if verdictOf(o.Findings) != "bug unmountable" || !o.Findings[0].SecondCrash || !o.Tainted || o.RecrashesLeftOut != 1 {
		t.Errorf("where the first of them does not mount: got %+v", o)
	}
}

func TestEveryStepsReadsCount(t *testing.T) {
	const extra = 20
	plan := verifier.Plan{Profile: profileFor(t, "ext4"), FsckFirst: true}
	for _, call := range []string{"repair 1", "mount 1", "walk 1", "protect 1", "probe 1", "unmount 1", "check 1", "mount 2", "walk 2", "unmount 2"} {
		for _, err := range []error{nil, &verifier.Stopped{Hung: true}} {
			o := recoverWith(t, &fakeGuest{reactions: reactions{call: {reads: []int64{extra}, err: err}}}, diskWith(), plan)
			if !slices.Contains(o.Reads.Used, extra) {
				t.Errorf("%s, ending in %v: its read is not in %v", call, err, o.Reads.Used)
			}
		}
	}
}

func TestPlainData(t *testing.T) {
	alter := func(change func(foo *tree.Inode)) reaction {
		return reaction{alter: func(t *tree.Tree) { change(t.Inodes["foo"]) }}
	}
	unmapped := alter(func(foo *tree.Inode) { foo.Plain = nil })
	shared := alter(func(foo *tree.Inode) { foo.Plain = append(foo.Plain, tree.Extent{File: 1, Disk: fileBlock, Count: 1}) })
	decoded := alter(func(foo *tree.Inode) { foo.Blocks = nil })
	for _, c := range []struct {
		name, system string
		reactions    reactions
		recrash      int
		data         bool
	}{
		{"only the walks read it", "ext4", nil, 0, true},
		{"the spec has checksums", "btrfs", nil, 0, false},
		{"a mode journals it", "ext4:data=journal", nil, 0, false},
		{"the replay reads it", "ext4", reactions{"mount 1": {reads: []int64{fileBlock}}}, 0, false},
		{"the checker reads it", "ext4", reactions{"check 1": {reads: []int64{fileBlock}}}, 0, false},
		{"one walk has it elsewhere", "ext4", reactions{"walk 2": unmapped}, 0, false},
		{"it has two places", "ext4", reactions{"walk 1": shared, "walk 2": shared}, 0, false},
		{"it reads otherwise than the disk has it", "ext4", reactions{"walk 1": decoded, "walk 2": decoded}, 0, false},
		{"there is a finding", "ext4", reactions{"unmount 2": {log: warningLine}}, 0, false},
		{"the power fails again", "ext4", nil, 1, false},
	} {
		o := recoverWith(t, &fakeGuest{reactions: c.reactions}, diskWith(), verifier.Plan{Profile: profileFor(t, c.system), Recrash: c.recrash})
		if slices.Equal(o.Reads.Data, []int64{fileBlock}) != c.data || slices.Contains(o.Reads.Used, fileBlock) == c.data {
			t.Errorf("%s: got %+v", c.name, o.Reads)
		}
	}
}

func TestViewsEqualARecovery(t *testing.T) {
	plan := verifier.Plan{Profile: profileFor(t, "ext4")}
	for _, fills := range [][2]byte{{0xaa, 0xbb}, {0xaa, 0}, {0, 0xbb}} {
		recovered, other := diskWith(), diskWith()
		recovered.Blocks[fileBlock], other.Blocks[fileBlock] = filledWith(fills[0]), filledWith(fills[1])
		o := recoverWith(t, &fakeGuest{}, recovered, plan)
		if got, want := viewsOf(t, o, other, fileBlock)[0], treeWithFoo(filledWith(fills[1])[:fooSize]); got.Digest() != want.Digest() {
			t.Errorf("%x: the patched tree differs: %v", fills, tree.Diff(want, got.Tree))
		}
		if viewsOf(t, o, recovered)[0].Digest() != treeWithFoo(filledWith(fills[0])[:fooSize]).Digest() {
			t.Errorf("%x: patching changed the outcome's own tree", fills)
		}
	}
}

func TestMemo(t *testing.T) {
	damage := reactions{"check 1": {exit: 4, output: "Inode 12 is bad"}}
	for _, c := range []struct {
		name     string
		first    reactions
		changed  int64
		recalled bool
		want     string
	}{
		{"the replay overwrites what differs", nil, journalBlock, true, "ok"},
		{"only the probe reads what differs", nil, bitmapBlock, true, "ok"},
		{"the checker reads what differs", damage, checkedBlock, false, "ok"},
		{"the walk reads what differs", nil, inodeBlock, false, "ok"},
		{"file data differs", nil, fileBlock, false, "ok"},
		{"a finding is recalled", damage, journalBlock, true, "bug checker foo"},
		{"a kernel's complaint is not", reactions{"mount 2": {log: warningLine}}, journalBlock, false, "ok"},
	} {
		plan, guest := verifier.Plan{Profile: profileFor(t, "ext4"), Memo: &verifier.Memo{}}, &fakeGuest{}
		first := recoverWith(t, &fakeGuest{reactions: c.first}, diskWith(), plan)
		o := recoverWith(t, guest, diskWith(c.changed), plan)
		if first.Recalled || o.Recalled != c.recalled || slices.Contains(guest.calls, "check") == c.recalled || verdictOf(o.Findings) != c.want {
			t.Errorf("%s: recalled %v with %s, after %v", c.name, o.Recalled, verdictOf(o.Findings), guest.calls)
		}
		want := []int64{journalBlock, inodeBlock, fileBlock, bitmapBlock, checkedBlock, cleanBlock}
		if got := blockSet(slices.Concat(o.Reads.Used, o.Reads.Data)); !slices.Equal(got, want) {
			t.Errorf("%s: read %v, want %v", c.name, got, want)
		}
	}
}

func TestReadOnlyMountHasItsStructureChecked(t *testing.T) {
	profile, err := specOf(t, "ext4").Profile(specs.Options{Recover: "ro"})
	noError(t, err)
	for name, alter := range map[string]func(*tree.Tree){
		"EIO":        func(t *tree.Tree) { t.Faults = []tree.Fault{{Call: "read", Path: "foo", Errno: syscall.EIO}} },
		"link count": func(t *tree.Tree) { t.Inodes["foo"].Links = 2 },
		"unstable":   loseFoo,
	} {
		if o := recoverWith(t, &fakeGuest{reactions: reactions{"walk 1": {alter: alter}}}, diskWith(), verifier.Plan{Profile: profile}); len(o.Findings) == 0 {
			t.Errorf("%s: no finding", name)
		}
	}
}
