package fake

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"syscall"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// This file is how fakefs stores itself:
//
//	block 0       the superblock, which says where the table is
//	blocks 1-32   two places for the table of all inodes, used in turn
//	blocks 33-    file data, overwritten in place and never reused
//
// After mkfs.fakefs /dev/disk2, the file data is on a second disk.
//
// A commit writes the table, flushes, writes the superblock and flushes again.
// Data, and the size that covers it, stay in memory until their file is synced.
// A failed write of data is reported by the next fsync of its file. Any other failed request stops all writing.
const (
	tableBlocks = 16
	firstData   = 1 + 2*tableBlocks
	diskBlocks  = 2 << 20 / blockSize // as in the spec
	rootNumber  = 1
	lastSector  = blockSize - 512 // the offset in a block
)

type superblock struct {
	Table, Length int64 // its first block, and its bytes
	Sum           uint32
	Count         int  // of inodes; only the checker reads it
	InUse         bool // it was not cleanly unmounted
}

type table struct {
	Inodes     map[int]*inode
	LastNumber int
	NextBlock  int64
	Full       bool `json:",omitempty"` // a file can then be made only if no other is uncommitted
}

// The exported fields of an inode are stored.
type inode struct {
	Number     int
	Generation string
	Type       tree.Type
	Mode       uint32
	Xattrs     map[string]string `json:",omitempty"`
	Entries    map[string]int    `json:",omitempty"`
	DiskSize   int64             `json:",omitempty"`
	Extents    map[int64]int64   `json:",omitempty"` // the disk's block for each of the file's

	size  int64
	dirty map[int64][]byte
	// moves says that it was cut short. Its dirty blocks then go to new places, since the last commit has the old size.
	moves       bool
	uncommitted bool
	writeFailed bool // since its last fsync
}

type fileSystem struct {
	table
	disk      *disk
	super     superblock
	committed []byte // the table on the disk

	bugs       []Bug
	generation string // of new inodes, so that a recording and a rerun give them other IDs
	recovered  bool
	aborted    bool
	synced     bool // since the mount
	handles    map[workload.Handle]*inode
}

// The exit codes of the tools.
const (
	exitRepaired = 1
	exitDamaged  = 4
	exitBroken   = 16
)

// runTool is mkfs.fakefs or fsck.fakefs.
func runTool(d *disk, args []string) (exit int, output string) {
	if args[0] == "mkfs.fakefs" {
		data := int64(firstData)
		if slices.Contains(args, specs.GuestDisk(2)) {
			data += diskBlocks
		} else if len(args) > 2 {
			return 1, "mkfs.fakefs takes no options"
		}
		fs := &fileSystem{disk: d, table: table{Inodes: map[int]*inode{}, NextBlock: data}}
		fs.create(tree.Directory)
		fs.unmount()
		return 0, ""
	}
	fs, err := load(d)
	switch {
	case err != nil:
		return exitDamaged, err.Error()
	case fs.super.Count == len(fs.Inodes):
		return 0, ""
	case slices.Contains(args, "-y"):
		fs.super.Count = len(fs.Inodes)
		fs.writeSuper()
		return exitRepaired, ""
	}
	return exitDamaged, fmt.Sprintf("%d inodes are counted as %d", len(fs.Inodes), fs.super.Count)
}

// load reads the superblock and the table, and no file's data.
func load(d *disk) (*fileSystem, error) {
	fs := &fileSystem{disk: d, handles: map[workload.Handle]*inode{}}
	block := d.read(0)
	text, repeated := bytes.TrimRight(block[:lastSector], "\x00"), bytes.TrimRight(block[lastSector:], "\x00")
	if json.Unmarshal(text, &fs.super) != nil || len(repeated) > 0 && !bytes.Equal(repeated, text) {
		return nil, errors.New("no superblock")
	}
	for number := fs.super.Table; int64(len(fs.committed)) < fs.super.Length; number++ {
		fs.committed = append(fs.committed, d.read(number)...)
	}
	fs.committed = fs.committed[:fs.super.Length]
	if crc32.ChecksumIEEE(fs.committed) != fs.super.Sum {
		return nil, errors.New("the table has a wrong checksum")
	}
	err := json.Unmarshal(fs.committed, &fs.table)
	for _, n := range fs.Inodes {
		n.size = n.DiskSize
		n.makeMaps()
	}
	return fs, err
}

func (fs *fileSystem) has(bug Bug) bool { return slices.Contains(fs.bugs, bug) }

func (fs *fileSystem) mount() {
	fs.recovered = fs.super.InUse
	if fs.recovered && fs.has(HastyReplay) {
		fs.disk.write(0, nil)
	}
	fs.super.InUse = true
	fs.writeSuper()
}

func (fs *fileSystem) unmount() {
	clear(fs.handles)
	fs.sync()
	fs.super.InUse = false
	fs.writeSuper()
}

func (fs *fileSystem) sync() {
	fs.synced = true
	for _, number := range slices.Sorted(maps.Keys(fs.Inodes)) {
		fs.writeBack(fs.Inodes[number])
	}
	fs.commit(true)
}

func (fs *fileSystem) fsync(n *inode) syscall.Errno {
	if fs.has(TrustsReplay) && fs.recovered && !fs.synced {
		return 0
	}
	fs.writeBack(n)
	if !n.uncommitted || n.Type != tree.File || !fs.has(ForgetsName) {
		fs.commit(!fs.has(Miscounts))
	}
	failed := n.writeFailed && !fs.has(HidesErrors)
	if n.writeFailed = false; failed || fs.aborted {
		return syscall.EIO
	}
	return 0
}

func (fs *fileSystem) writeBack(n *inode) {
	if fs.aborted {
		return
	}
	for _, index := range slices.Sorted(maps.Keys(n.dirty)) {
		if n.Extents[index] == 0 || n.moves {
			n.Extents[index] = fs.NextBlock
			fs.NextBlock++
		}
		n.writeFailed = !fs.disk.write(n.Extents[index], n.dirty[index]) || n.writeFailed
	}
	clear(n.dirty)
	n.DiskSize, n.moves = n.size, false
}

// commit stores the inodes that have a name.
func (fs *fileSystem) commit(count bool) {
	stored := fs.table
	stored.Inodes = map[int]*inode{}
	fs.eachName(func(_ string, n *inode) {
		n.uncommitted = false
		copied := *n
		if fs.has(ForgetsXattr) {
			copied.Xattrs = nil
		}
		stored.Inodes[n.Number] = &copied
	})
	text, err := json.Marshal(stored)
	if err != nil || len(text) > tableBlocks*blockSize || fs.NextBlock%diskBlocks < firstData {
		panic(fmt.Sprint("the test is too large for fakefs ", err))
	}
	if fs.NextBlock > diskBlocks && !fs.has(FlushesOneDisk) {
		fs.disk.send(statex.Entry{Kind: statex.Flush, Disk: 1})
	}
	if bytes.Equal(text, fs.committed) {
		fs.flushUnless(NoFlush) // for data that was overwritten
		return
	}
	first := int64(1)
	if fs.super.Table == first {
		first += tableBlocks
	}
	for i, block := range slices.Collect(slices.Chunk(text, blockSize)) {
		fs.writeMetadata(first+int64(i), block)
	}
	fs.flushUnless(NoBarrier)
	fs.committed = text
	fs.super.Table, fs.super.Length, fs.super.Sum = first, int64(len(text)), crc32.ChecksumIEEE(text)
	if count {
		fs.super.Count = len(stored.Inodes)
	}
	fs.writeSuper()
}

func (fs *fileSystem) writeSuper() {
	text, _ := json.Marshal(fs.super) // it has only numbers
	if fs.has(WideSuperblock) {
		text = slices.Concat(text, make([]byte, lastSector-len(text)), text)
	}
	fs.writeMetadata(0, text)
	fs.flushUnless(NoFlush)
}

func (fs *fileSystem) writeMetadata(number int64, data []byte) {
	fs.aborted = fs.aborted || !fs.disk.write(number, data)
}

func (fs *fileSystem) flushUnless(bug Bug) {
	fs.aborted = fs.aborted || !fs.has(bug) && !fs.disk.flush()
}
