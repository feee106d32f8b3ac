package validfinder

import (
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// promiseOf returns what op promised. Only a call that succeeded promises anything.
// sync_file_range, close and O_DIRECT alone never do: see sync_file_range(2), close(2) and open(2).
func promiseOf(op workload.Op, result Result) Promise {
	if result.Errno != 0 {
		return Promise{}
	}
	span := &tree.Range{Start: op.Offset, End: op.Offset + op.Length}
	switch op.Verb {
	case workload.Sync, workload.Freeze, workload.Remount:
		return Promise{Scope: Everything}
	case workload.Fsync:
		return Promise{Scope: Inode, Inode: result.Subject}
	case workload.Fdatasync:
		return Promise{Scope: Data, Inode: result.Subject}
	case workload.Swrite, workload.Dswrite:
		if op.Length > 0 {
			return Promise{Scope: Inode, Inode: result.Subject, Range: span}
		}
	case workload.Msync:
		if op.Length > 0 {
			return Promise{Scope: Data, Inode: result.Subject, Range: span}
		}
	case workload.Ioctl:
		if op.Call.Syncs {
			return Promise{Scope: Everything}
		}
		if op.Call.Durable {
			return Promise{Scope: Effects}
		}
	}
	return Promise{}
}
