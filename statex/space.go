// Package statex turns a write log into the states that a power failure can leave on the disk.
//
// The disk has a volatile cache. Flushed writes stay; each block written since
// the last flush holds any of its versions:
//
//	log:        w1 w2 FLUSH w3 w4 w5 FLUSH w6
//	intervals:  |----|      |-------|      |--|
//
// A crash state lies in one interval and picks one version of each block that
// is not durable yet. Enumerate lists states one by one. Explore decides them
// in classes, without listing them. The package is pure: no VM, no files.
//
// A log can cover several disks, each with its own cache. A flush of any disk ends an
// interval, but makes only that disk's writes durable. The others are carried into the
// next interval, where they can still be lost:
//
//	disk 0:       w1             w3 FLUSH
//	disk 1:          w2 FLUSH             w4
//	can be lost:  w1 w2   |   w1 w3   |   w4
//
// The same holds for the writes before a FUA write, if the Model has FUA, and for a discard under DiscardsEither.
package statex

import (
	"math/big"
	"slices"
)

// AnyLoss is the limit on lost writes that admits every subset of the unflushed blocks.
const AnyLoss = -1

// Space is the set of crash states of one log. It is immutable.
type Space struct {
	base      layout
	unitShift int

	blocks    []block
	blockAt   map[int64]int // block number to index in blocks
	pieces    []piece       // in log order
	writes    []write       // in log order
	intervals []interval    // in log order; the last one ends with the log
}

// contentID is equal for two blocks exactly when their bytes are.
type contentID int32

// A block is a place that the log changes. Its size is the model's unit, and its number counts
// such units from the start of the first disk.
type block struct {
	number   int64
	disk     int
	original contentID
	pieces   []int
}

// A piece is one version of one block. A write that leaves a block as it was has no piece there.
type piece struct {
	block, write int
	content      contentID
	optional     bool // it is of a discard that the disk need never carry out
	data         []byte
}

// A write is a log entry with at least one piece: pieces[first:end].
type write struct{ entry, first, end int }

// An interval is the part of the log between two entries that make writes durable: flushes and FUA writes.
// Its own writes are writes[firstWrite:endWrite], and their pieces are pieces[firstPiece:endPiece].
type interval struct {
	since, until         int // the first and last log position; the last is that of the closing entry, in flight
	firstPiece, endPiece int
	firstWrite, endWrite int
	carried              []int         // the writes of earlier intervals that can still be lost, ascending
	versions             map[int][]int // block index to its pieces that can be lost, carried or own, ascending
	// opening is true for a space's first interval. In any other, the states in which none
	// of its own writes has landed are also states of the one before, and are counted there.
	opening bool
}

// unflushed returns how many writes can be lost in v: the carried ones and its own.
func (v *interval) unflushed() int { return len(v.carried) + v.endWrite - v.firstWrite }

// nthUnflushed returns the index in writes of the nth of those, in log order.
func (v *interval) nthUnflushed(n int) int {
	if n < len(v.carried) {
		return v.carried[n]
	}
	return v.firstWrite + n - len(v.carried)
}

// unit returns the model's unit in bytes.
func (s *Space) unit() int64 { return 1 << s.unitShift }

// blockNumber returns the block that holds an offset of a disk.
func (s *Space) blockNumber(disk int, off int64) int64 {
	return (s.base.starts[disk] + off) >> s.unitShift
}

// unitsOf returns the range of the space's blocks that make up one block of BlockSize.
func (s *Space) unitsOf(number int64) (first, end int64) {
	return number * BlockSize >> s.unitShift, (number + 1) * BlockSize >> s.unitShift
}

// FirstBlock returns the number that a disk's first block has in Reads and in State.Changed.
func (s *Space) FirstBlock(disk int) int64 { return s.base.starts[disk] / BlockSize }

// After returns s without the intervals that end before log position pos.
// The interval in which pos lies stays whole, so its first states can be earlier.
func (s *Space) After(pos int) *Space {
	rest := *s
	rest.intervals = slices.DeleteFunc(slices.Clone(s.intervals), func(v interval) bool { return v.until < pos })
	if len(rest.intervals) > 0 {
		rest.intervals[0].opening = true
	}
	return &rest
}

// Count returns how many states lose at most lose whole writes, torn in-order states included.
func (s *Space) Count(lose int) *big.Int {
	total := new(big.Int)
	for i := range s.intervals {
		total.Add(total, s.class(&s.intervals[i], nil, lose).count())
	}
	return total
}
