package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestBenchmarksAreCleanAndPruningHolds(t *testing.T) {
	t.Parallel()
	for _, fs := range []string{"ext4", "btrfs", "xfs", "f2fs"} {
		t.Run(fs, func(t *testing.T) {
			c := command(t, "run", shipped(t, "bench-mid"), "--fs", fs, "--json", "--budget", "5", "--audit", "4", "--jobs", "2").expect(t, 0)
			all := c.verdicts(t)
			for _, v := range all {
				if v.FS != fs || v.Kernel == "" || v.Writes == 0 || v.Flushes == 0 || v.Recoveries < 3 || v.Decided > v.States || v.Exhaustive != (v.Decided == v.States) {
					t.Errorf("implausible verdict %+v", v)
				}
				if fs == "btrfs" && (!v.Exhaustive || v.Recoveries > 30) {
					t.Errorf("btrfs is not decided in 30 recoveries: %+v", v)
				}
			}
			if len(all) != 1 || all[0].Audited != 4 {
				t.Errorf("want one verdict, with 4 audited states: %+v", all)
			}
			if left, _ := os.ReadDir(c.Dir); len(left) > 0 {
				t.Errorf("a clean run left %v", left)
			}
		})
	}
}

func TestLegalStatesAreNoFindings(t *testing.T) {
	t.Parallel()
	for fs, names := range map[string][]string{
		"ext4":  {"hydra-fig20-fscq-fsync-root", "hydra-fig24-ext4-fifo-chmod", "crashmonkey-known-23", "xfstests-generic-764"},
		"btrfs": {"xfstests-generic-335", "xfstests-btrfs-341", "xfstests-btrfs-085"},
		"f2fs":  {"xfstests-generic-056"},
	} {
		args := []string{"run", "--fs", fs, "--budget", "2", "--jobs", "1"}
		for _, name := range names {
			args = append(args, shipped(t, name))
		}
		// On F2FS the punch allocates a block past the end, and SEEK_DATA finds that.
		args = append(args, written(t, "write a 12k 4k;falloc a punch 12k 6k;sync"))
		command(t, args...).expect(t, 0)
	}
}

func TestEveryOperationRuns(t *testing.T) {
	t.Parallel()
	const all = `mkdir A;creat A/é;write A/é 100 9k;dwrite d 0 8k;swrite d 8k 10;dswrite d 12k 4k;mwrite d 10 5000;msync d 0 8k;append d 7 0xab;
		truncate d 20k;falloc d keep 20k 8k;falloc d punch 0 4k;falloc d zero 4k 100;clone d 8k c 0 4k;copy d 0 c 4k 5000;read c 0 4k;syncrange c 0 4k;
		writeback c 0 0;uringwrite q 5 10;uringdwrite q 4k 4k;aiowrite q 9000 10;aiodwrite q 12k 4k;? atomicwrite q 0 8k;
		link d A/l;symlink ../../c A/s;write A/s 0 1;mkfifo p;chmod p 600;chown c 5 6;utimes c 1000;setxattr c user.a "b c";fdatasync c;removexattr c user.a;
		exchange c p;rename p A/c;tmpfile @t A;write @t 0 5k;fsync @t;linkfd @t t;close @t;open @u u;unlink u;swrite @u 0 10;close @u;
		mknod nc c 240 70000;mknod nb b 240 1;mknod ns s;noreplace nb A/nb;? noreplace nc ns;whiteout t A/t;
		freeze;thaw;dropcaches;subvol S;write S/f 0 4k;snapshot S R ro;? write R/f 0 1;subvol-delete S;remount;mkdir B;rmdir B;sync`
	run(t, 0, written(t, all), "--fs", "btrfs", "--budget", "5")
}

// ext4 keeps the directory without the data written before it, a tree that never existed.
func TestStrictOracleRejectsALegalState(t *testing.T) {
	t.Parallel()
	w := written(t, "write foo 0 4k;mkdir A;fsync A")
	run(t, 0, w, "--fs", "ext4", "--lose", "0")
	run(t, 1, w, "--fs", "ext4", "--lose", "0", "--confirm", "0", "--oracle", "strict").find(t, "no-valid-state")
}

func TestOtherWaysToRecover(t *testing.T) {
	t.Parallel()
	w := written(t, "mkdir A;write A/a 0 4k;fsync A/a")
	// To this spec, the words with which each of the two ways replays the journal are damage.
	planted := changedSpec(t, "ext4", "errors = [", "errors = ['recovery required on readonly filesystem',",
		"clean = [0, 1, 2, 3]", "clean = [0, 1, 2, 3]\ndamage = ['recovering journal']")
	ext4 := []string{"--fs=ext4", "--lose=0", "--confirm=0"}
	run(t, 0, w, append(ext4, "--specs", planted)...)
	for flag, kind := range map[string]string{"--recover-opts=ro": "kernel-report", "--fsck-first": "checker"} {
		run(t, 0, w, append(ext4, flag)...)
		wantText(t, run(t, 1, w, append(ext4, flag, "--specs", planted)...).find(t, kind).Title, "recover")
	}
	// TestRecoveryThatSkipsTheLogBreaksPromises shows that these options take effect.
	run(t, 0, w, "--fs", "btrfs", "--lose", "0", "--recover-opts", "ro,nologreplay")
	if v := run(t, 0, written(t, "write a 0 4k;fsync a"), "--fs", "btrfs", "--recrash", "3"); v.Recrashes < 3 {
		t.Errorf("too few second failures: %+v", v)
	}
}

func TestBudgetCapsOnlyStatesWithLostWrites(t *testing.T) {
	t.Parallel()
	w := written(t, "write a 0 4k;fsync a")
	inOrder := run(t, 0, w, "--fs", "ext4", "--lose", "0", "--budget", "0")
	capped := run(t, 0, w, "--fs", "ext4", "--lose", "1", "--budget", "0", "--prune=off")
	if !inOrder.Exhaustive || capped.Exhaustive || capped.Decided < inOrder.States || capped.Decided >= capped.States {
		t.Errorf("in order: %+v\ncapped: %+v", inOrder, capped)
	}
}

func TestFolderSkipsWhatTheFileSystemLacks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.pcw": "\ufeffMKDIR\tA\r\n\r\nWrite A/naïve 0 16K\r\nfsync A/naïve\r\n",
		"b.pcw": "snapshot . S\n",
		"c.pcw": "write a 0 4k\nclone a 0 b 0 0\n",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	c := command(t, "run", dir, "--fs", "ext4", "--lose", "0", "--json").expect(t, 0)
	if all := c.verdicts(t); len(all) != 3 || all[0].Writes == 0 || all[1].Skipped == "" || all[2].Skipped == "" {
		t.Errorf("want one verdict and two skips: %+v", all)
	}
	wantText(t, c.stderr.String(), "1 clean", "2 skipped")
}
