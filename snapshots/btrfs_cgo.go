//go:build linux && cgo

package snapshots

import "github.com/containerd/btrfs/v2"

// createSubvolume fails wherever path is not on btrfs. Like snapshotSubvolume it needs no root,
// and a path with a directory part.
func createSubvolume(path string) error { return btrfs.SubvolCreate(path) }

func snapshotSubvolume(dst, src string) error { return btrfs.SubvolSnapshot(dst, src, false) }
