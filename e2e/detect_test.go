package e2e

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestMissingBarriersAreReported(t *testing.T) {
	t.Parallel()
	w := shipped(t, "bench-small")
	v := run(t, 1, w, "--fs", "ext4", "--mount-opts", "barrier=0", "--lose", "1", "--budget", "15", "--confirm", "2", "--jobs", "2")
	f := v.find(t, "lost-name")
	if f.Reproduced != 2 || f.Reruns != 2 || f.Flaky {
		t.Errorf("not confirmed: %+v", f)
	}
	wantText(t, contents(t, filepath.Join(f.Dir, "report.txt")), "power cut", "bytes at sector", "shown in 2 of 2")
	// The kept workload is one that runs.
	run(t, 0, filepath.Join(f.Dir, "workload.pcw"), "--fs", "ext4", "--lose", "0")

	run(t, 1, w, "--fs", "btrfs", "--mount-opts", "nobarrier", "--budget", "20", "--confirm", "1").find(t, "unmountable")
}

// The planted fault is a spec that does not know that these options turn recovery off.
func TestRecoveryThatSkipsTheLogBreaksPromises(t *testing.T) {
	t.Parallel()
	specs := changedSpec(t, "btrfs", "skips_replay = true", "plain_data = false")
	w := written(t, "write old 0 4k;write gone 0 1;sync;write old 0 4k;chmod old 600;fsync old;write new 0 4k;unlink gone;fsync .")
	v := run(t, 1, w, "--fs", "btrfs", "--specs", specs, "--recover-opts", "ro,nologreplay", "--confirm", "0")
	for _, want := range []finding{{Kind: "lost-data", Path: "old"}, {Kind: "wrong-attribute", Path: "old"}, {Kind: "lost-name", Path: "new"}, {Kind: "name-come-back", Path: "gone"}} {
		if !slices.ContainsFunc(v.Findings, func(f finding) bool { return f.Kind == want.Kind && f.Path == want.Path && f.Level == "bug" }) {
			t.Errorf("no %s of %s in %+v", want.Kind, want.Path, v.Findings)
		}
	}
	wantText(t, contents(t, filepath.Join(v.find(t, "name-come-back").Dir, "report.txt")), "after line 9, fsync .", "promised    by line 9", "expected    no such name")
}

// trapped returns an ext4 spec whose checker runs a shell command if the disk has a file called trap.
func trapped(t *testing.T, action string) string {
	t.Helper()
	return changedSpec(t, "ext4",
		`["e2fsck", "-f", "-n", "{device}"]`, `["sh", "-c", 'case $(debugfs -R ls $0 2>&1) in *trap*) `+action+`;; esac', "{device}"]`,
		`["e2fsck", "-f", "-y", "{device}"]`, `["debugfs", "{device}"]`) // to bring debugfs into the guest
}

func TestPlantedFailuresAreFindingsAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, action, kind, title string }{
		{"checker", "echo inode 2 is wrong; exit 4", "checker", "sh: inode N is wrong"},
		{"error line", "echo EXT4-fs error planted > /dev/kmsg", "kernel-report", "EXT4-fs error planted"},
		{"panic", "echo c > /proc/sysrq-trigger", "kernel-report", "sysrq triggered crash"},
		{"hang", "while :; do :; done", "hang", "hang during"},
	} {
		t.Run(c.name, func(t *testing.T) {
			timeout := "60s"
			if c.kind == "hang" {
				timeout = "5s"
			}
			all := command(t, "run", written(t, "creat trap;sync"), written(t, "creat other;sync"), "--fs", "ext4", "--specs", trapped(t, c.action),
				"--lose", "0", "--jobs", "1", "--confirm", "0", "--timeout", timeout, "--json").expect(t, 1).verdicts(t)
			f := all[0].find(t, c.kind)
			wantText(t, f.Title, c.title)
			if f.Level != "bug" || len(all[1].Findings) > 0 || !all[1].Exhaustive {
				t.Errorf("want a bug, then a clean workload: %+v", all)
			}
		})
	}
}

func TestBrokenCheckerIsNoFinding(t *testing.T) {
	t.Parallel()
	v := run(t, 3, written(t, "creat trap;sync"), "--fs", "ext4", "--specs", trapped(t, "echo out of luck; exit 16"), "--lose", "0")
	wantText(t, v.Error, "out of luck")
	if len(v.Findings) > 0 || v.Exhaustive {
		t.Errorf("a failure of the tool has a verdict: %+v", v)
	}
}
