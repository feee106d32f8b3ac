//go:build knownbugs

package e2e

import (
	"fmt"
	"slices"
	"testing"
)

// Debian's packages of the kernels on which the table below was seen.
var packages = []struct{ version, name string }{
	{"6.1.170", "linux-image-6.1.0-47-amd64-unsigned"},
	{"6.1.195", "linux-image-6.1.0-59-amd64-unsigned"},
	{"6.12.122", "linux-image-6.12.122+deb12-amd64-unsigned"},
}

// TestKnownBugs runs each bug on the kernels that have it and on those that have its fix.
// The options are those of the workload's header, unless a row has a flag.
func TestKnownBugs(t *testing.T) {
	const fastCommit, plain = "--mkfs-opts=-O fast_commit", "--mkfs-opts="
	newer, all := []string{"6.1.195", "6.12.122"}, []string{"6.1.170", "6.1.195", "6.12.122"}
	for _, kernel := range packages {
		for _, row := range []struct {
			workload, fs, flag string
			kind, path         string
			live, clean        []string
		}{
			{"xfstests-generic-764", "ext4", fastCommit, "unmountable", "", newer, nil},
			{"report-ext4-fc-torn-first-commit", "ext4", "", "unmountable", "", newer, nil},
			{"hydra-many-links", "ext4", fastCommit, "checker", ".", newer, nil},
			{"xfstests-generic-764", "ext4", plain, "", "", nil, newer},
			{"report-ext4-fc-torn-first-commit", "ext4", plain, "", "", nil, newer},
			{"hydra-many-links", "ext4", plain, "", "", nil, newer},
			{"report-btrfs-link-newdir-unlink-fsync", "btrfs", "", "lost-name", "A/B/bar", all, nil},
			{"report-btrfs-link-newdir-unlink-fsync-data", "btrfs", "", "lost-name", "A/B/bar", all, nil},
			{"xfstests-generic-764", "btrfs", "", "name-come-back", "A/foo", newer, nil},
			{"report-btrfs-trunc0-link-root-fsync", "btrfs", "", "wrong-attribute", "foo", all[:1], newer},
			{"xfstests-generic-789", "btrfs", "", "wrong-attribute", "A/foo", all[:1], newer},
			{"report-xfs-append-zero-padding", "xfs", "", "lost-data", "foo", all[:1], all[2:]},

			{"found/btrfs-device-remove-unmountable", "btrfs", "", "unmountable", "", all[2:], nil},
			{"found/btrfs-device-replace-unmountable", "btrfs", "", "unmountable", "", all[2:], nil},
			{"found/ext4-journal-disk-fsync-no-flush", "ext4", "", "lost-data", "A/a", all[2:], nil},
			{"found/xfs-realtime-sync-no-flush", "xfs", "", "lost-data", "b", all[2:], nil},
			{"found/f2fs-pair-strict-flushes-one-disk", "f2fs", "", "foreign-data", "foo", all[2:], nil},
			{"found/btrfs-quota-rescan-counts-twice", "btrfs", "", "checker", "", all[2:], nil},
			{"found/btrfs-quotas-half-disabled", "btrfs", "", "checker", "", all[2:], nil},
			{"found/btrfs-second-fsync-does-not-wait", "btrfs", "", "lost-name", "foo", all[2:], nil},
			{"found/f2fs-gc-moved-data-lost", "f2fs", "", "lost-data", "foo", all[2:], nil},
			{"found/f2fs-resize-unmountable", "f2fs", "", "unmountable", "", all[2:], nil},
			{"found/f2fs-uncommitted-write-size", "f2fs", "", "foreign-data", "foo", all[2:], nil},
			{"found/btrfs-both-names", "btrfs", "", "broken-rename", "A/foo", all[2:], nil},
			{"found/btrfs-replaced-name-gone", "btrfs", "", "broken-rename", "A/bar", all[2:], nil},
			{"found/btrfs-exchanged-name-gone", "btrfs", "", "broken-rename", "foo", all[2:], nil},
			{"found/btrfs-symlink-rename-lost", "btrfs", "", "lost-name", "bar", all[2:], nil},
			{"found/xfs-exchange-lost", "xfs", "", "lost-name", "bar", all[2:], nil},
			{"found/xfs-other-files-data", "xfs", "", "foreign-data", "foo", all[2:], nil},
			{"found/ext4-rewrite-after-failed-write", "ext4", "", "lost-data", "foo", all[2:], nil},
			{"found/ext4-fsync-after-aborted-commit", "ext4", "", "lost-name", "foo", all[2:], nil},
			{"found/ext4-unmount-drops-aborted-journal", "ext4", "", "kernel-report", "", all[2:], nil},
			{"found/f2fs-torn-xattr-node", "f2fs", "", "lost-data", "foo", all[2:], nil},
			{"found/f2fs-recovery-overwrites-chain", "f2fs", "", "lost-data", "foo", all[2:], nil},
			{"found/f2fs-strict-no-flush", "f2fs", "", "lost-data", "foo", all[2:], nil},
			{"found/f2fs-strict-inline-data-lost", "f2fs", "", "lost-data", "A/foo", all[2:], nil},
			{"found/f2fs-async-dsync-no-flush", "f2fs", "", "lost-data", "foo", all[2:], nil},
			{"found/f2fs-direct-sync-size-lost", "f2fs", "", "lost-data", "foo", all[2:], nil},
		} {
			live := slices.Contains(row.live, kernel.version)
			if !live && !slices.Contains(row.clean, kernel.version) {
				continue
			}
			t.Run(fmt.Sprintf("%s/%s/%s/live=%t", kernel.version, row.fs, row.workload, live), func(t *testing.T) {
				flags := []string{"--fs", row.fs, "--kernel", kernel.name}
				if row.flag != "" {
					flags = append(flags, row.flag)
				}
				if !live {
					run(t, 0, shipped(t, row.workload), flags...)
				} else if f := run(t, 1, shipped(t, row.workload), flags...).find(t, row.kind); f.Path != row.path || f.Reproduced == 0 {
					t.Errorf("want the path %q, and a rerun that shows it: %+v", row.path, f)
				}
			})
		}
	}
}
