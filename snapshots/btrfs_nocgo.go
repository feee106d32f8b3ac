//go:build !linux || !cgo

package snapshots

import "errors"

// The btrfs library needs cgo. Without it every Store keeps plain folders.

func createSubvolume(string) error { return errors.ErrUnsupported }

func snapshotSubvolume(string, string) error { return errors.ErrUnsupported }
