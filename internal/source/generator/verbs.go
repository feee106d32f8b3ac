package generator

import (
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// A verbRow says how a verb is generated. What it does to the model comes from its workload.Effect.
type verbRow struct {
	verb workload.Verb
	// weight is how often it is proposed as a change, so a verb that the tree seldom permits needs more.
	// The persistence operations have theirs in draft.persistences.
	weight int
	// propose fills in the arguments, or returns false if the tree offers none. nil means proposeData.
	propose func(*draft, *workload.Op) bool
	// needs lists verbs of which one must be able to come before it.
	needs  string
	traits trait
}

type trait uint8

const (
	optional trait = 1 << iota // ext4, XFS, btrfs or F2FS may refuse it, however valid its arguments
	bugProne                   // a persistence operation follows it more often
	// specOnly keeps a verb from the function Generate, whose output for a seed must not change.
	// Every verb that is added needs it.
	specOnly
)

// The values of verbRow.needs that several rows share.
const (
	aFile    = "creat write append swrite open"
	someData = "write append swrite"
)

// verbTable is never changed. The order of its rows is part of what a seed generates.
var verbTable = []verbRow{
	{workload.Creat, 20, proposeNewFile, "", 0},
	{workload.Mkdir, 30, proposeNewDirectory, "", 0},
	{workload.Mkfifo, 2, proposeNewFile, "", 0},
	{workload.Symlink, 4, proposeSymlink, "", 0},
	{workload.Rename, 65, proposeMove, aFile, bugProne},
	{workload.Link, 45, proposeLink, aFile, bugProne},
	{workload.Unlink, 28, proposeUnlink, aFile, bugProne},
	{workload.Rmdir, 14, proposeRmdir, "mkdir", bugProne},
	{workload.Exchange, 14, proposeMove, aFile, bugProne | optional},
	{workload.Noreplace, 6, proposeMove, aFile, bugProne | specOnly},
	{workload.Whiteout, 10, proposeMove, aFile, bugProne | specOnly},
	{workload.Mknod, 4, proposeMknod, "", specOnly},

	{workload.Write, 45, nil, "", 0},
	{workload.Append, 12, nil, "", 0},
	{workload.Mwrite, 14, nil, someData, 0},
	{workload.Swrite, 4, nil, "", 0},
	{workload.Dwrite, 10, nil, someData, optional},
	{workload.Dswrite, 3, nil, someData, optional},
	{workload.Uringwrite, 1, nil, "", optional | specOnly},
	{workload.Uringdwrite, 2, nil, someData, optional | specOnly},
	{workload.Aiowrite, 1, nil, "", optional | specOnly},
	{workload.Aiodwrite, 2, nil, someData, optional | specOnly},
	{workload.Atomicwrite, 4, proposeAtomicWrite, someData, optional | specOnly},
	{workload.Truncate, 28, nil, aFile, bugProne},
	{workload.Falloc, 45, nil, aFile, bugProne | optional},
	{workload.Clone, 14, nil, someData, optional},
	{workload.Copy, 8, nil, someData, 0},

	{workload.Chmod, 4, proposeAttribute, "", 0},
	{workload.Chown, 4, proposeAttribute, "", 0},
	{workload.Utimes, 2, proposeAttribute, "", 0},
	{workload.Setxattr, 12, proposeAttribute, "", 0},
	{workload.Removexattr, 25, proposeAttribute, "setxattr", 0},

	{workload.Open, 9, proposeOpen, "", 0},
	{workload.Tmpfile, 4, proposeTmpfile, "", optional},
	{workload.Linkfd, 25, proposeLinkfd, "tmpfile", bugProne | optional},
	{workload.Close, 10, proposeClose, "open tmpfile", 0},

	{workload.Read, 2, nil, someData, 0},
	{workload.Syncrange, 4, nil, someData, 0},
	{workload.Writeback, 4, nil, someData, specOnly},
	{workload.Dropcaches, 4, proposeNoArguments, "", 0},
	{workload.Freeze, 2, proposeNoArguments, "", 0},
	{workload.Remount, 1, proposeNoArguments, "", 0},
	{workload.Reconfigure, 0, proposeNothing, "", specOnly},
	{workload.Crash, 0, proposeNothing, "", specOnly},

	{workload.Fsync, 0, proposeFsync, "", 0},
	{workload.Fdatasync, 0, proposeFsync, "", 0},
	{workload.Msync, 0, nil, someData, 0},
	{workload.Sync, 0, proposeNoArguments, "", 0},
}

// rowOf returns the zero row for thaw, settle and ioctl, which are generated in their own ways.
func rowOf(verb workload.Verb) verbRow {
	if i := slices.IndexFunc(verbTable, func(row verbRow) bool { return row.verb == verb }); i >= 0 {
		return verbTable[i]
	}
	return verbRow{}
}

func (r verbRow) is(t trait) bool { return r.traits&t != 0 }

// changes lists the verbs that are no persistence operations, but for those that have one of the traits.
func changes(without trait) (verbs []weighted[workload.Verb]) {
	for _, row := range verbTable {
		if row.weight > 0 && !row.is(without) {
			verbs = append(verbs, weighted[workload.Verb]{row.verb, row.weight})
		}
	}
	return verbs
}

func proposeSymlink(g *draft, op *workload.Op) bool {
	// The link never resolves, so nothing is changed through it. A long target does not fit in the inode.
	op.Path, op.Value = g.fileName(), "missing/"+strings.Repeat("x", pick(g.random, 1, 1, 200))
	return true
}

func proposeMknod(g *draft, op *workload.Op) bool {
	op.Node = pick(g.random, workload.CharNode, workload.BlockNode, workload.SocketNode)
	if op.Node != workload.SocketNode {
		// 240 is reserved for local use. ext4 and F2FS store a number above 255 in another format.
		op.Major, op.Minor = 240, pick[uint32](g.random, 1, 2, 70_000)
	}
	return proposeNewFile(g, op)
}

// proposeAtomicWrite keeps to what RWF_ATOMIC takes: a length that is a power of two, at a multiple of itself.
func proposeAtomicWrite(g *draft, op *workload.Op) bool {
	op.Path, op.Handle = g.subject(regular)
	op.Length = block * pick[int64](g.random, 1, 2, 2, 4, 4, 8)
	op.Offset = op.Length * pick[int64](g.random, 0, 0, 1)
	return hasFile(op)
}
