// Package statex turns a write log into the states that a power failure can leave on the disk.
//
// The disk has a volatile cache. Flushed writes stay; each block written since
// the last flush holds any of its versions:
//
//	log:        w1 w2 FLUSH w3 w4 w5 FLUSH w6
//	intervals:  |----|      |-------|      |--|
//
// A crash state lies in one interval and picks one version of each block that
// the interval writes. Enumerate lists states one by one. Explore decides them
// in classes, without listing them. The package is pure: no VM, no files.
package statex

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
)

// BlockSize is the unit in which writes land or are lost.
const BlockSize = 4096

// AnyLoss is the limit on lost writes that admits every subset of the unflushed blocks.
const AnyLoss = -1

// Space is the set of crash states of one log. It is immutable.
type Space struct {
	base io.ReaderAt
	size int64

	blocks    []block
	blockAt   map[int64]int // block number to index in blocks
	pieces    []piece       // in log order
	writes    []write       // in log order
	intervals []interval    // in log order; the last one ends with the log
}

// contentID is equal for two blocks exactly when their bytes are.
type contentID int32

// A block is a disk block that the log changes.
type block struct {
	number   int64
	original contentID
	pieces   []int
}

// A piece is one version of one block. A write that leaves a block as it was has no piece there.
type piece struct {
	block, write int
	content      contentID
	data         []byte
}

// A write is a log entry with at least one piece: pieces[first:end].
type write struct{ entry, first, end int }

// An interval is what lies between two flushes.
type interval struct {
	since, until         int // log positions of the flushes that open and close it; a FUA write closes it while in flight
	firstPiece, endPiece int
	firstWrite, endWrite int
	versions             map[int][]int // block index to its pieces in this interval
	opening              bool          // no earlier interval already counts the state in which nothing has landed
}

// NewSpace returns the crash states of entries over a disk that held base.
// A FUA write counts as a write and a flush, which is what virtio-blk makes of it.
// The space keeps base and the entries' data, and changes neither.
func NewSpace(base io.ReaderAt, size int64, entries []Entry) (*Space, error) {
	b := builder{
		Space:    &Space{base: base, size: size, blockAt: map[int64]int{}},
		contents: map[[sha256.Size]byte]contentID{},
		zeros:    make([]byte, BlockSize),
	}
	for i, e := range entries {
		if e.Kind == Write || e.Kind == Discard {
			if err := b.add(i, e); err != nil {
				return nil, fmt.Errorf("log entry %d: %w", i, err)
			}
		}
		if e.Kind == Flush {
			b.closeInterval(i)
		} else if e.FUA {
			// Once it has completed it cannot be lost, so that position is the next interval's.
			b.closeInterval(i)
			b.open.since++
		}
	}
	b.closeInterval(len(entries))
	b.intervals[0].opening = true
	return b.Space, nil
}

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

type builder struct {
	*Space
	contents map[[sha256.Size]byte]contentID
	zeros    []byte
	open     interval
}

func (b *builder) add(entry int, e Entry) error {
	if e.Offset < 0 || e.Length < 0 || e.Length > b.size-e.Offset {
		return fmt.Errorf("%d bytes at offset %d lie outside the disk of %d bytes", e.Length, e.Offset, b.size)
	}
	if e.Kind == Write && int64(len(e.Data)) != e.Length {
		return fmt.Errorf("a write of %d bytes has %d bytes of data", e.Length, len(e.Data))
	}
	first := len(b.pieces)
	for off, end := e.Offset, e.Offset+e.Length; off < end; {
		n := min(end-off, BlockSize-off%BlockSize)
		part := b.zeros[:n]
		if e.Kind == Write {
			part = e.Data[off-e.Offset:][:n]
		}
		if err := b.addPiece(off, part); err != nil {
			return err
		}
		off += n
	}
	if len(b.pieces) > first {
		b.writes = append(b.writes, write{entry: entry, first: first, end: len(b.pieces)})
	}
	return nil
}

// addPiece stores part, which lies within one block, at off.
func (b *builder) addPiece(off int64, part []byte) error {
	number := off / BlockSize
	index, known := b.blockAt[number]
	var old []byte
	if known {
		old = b.pieces[b.blocks[index].pieces[len(b.blocks[index].pieces)-1]].data
	} else {
		old = make([]byte, BlockSize)
		if _, err := b.base.ReadAt(old, number*BlockSize); err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("reading the base image: %w", err)
		}
	}
	if slices.Equal(old[off%BlockSize:][:len(part)], part) {
		return nil
	}
	data := part
	if len(part) < BlockSize {
		data = slices.Clone(old)
		copy(data[off%BlockSize:], part)
	}
	if !known {
		index = len(b.blocks)
		b.blockAt[number] = index
		b.blocks = append(b.blocks, block{number: number, original: b.intern(old)})
	}
	if b.open.versions == nil {
		b.open.versions = map[int][]int{}
	}
	b.open.versions[index] = append(b.open.versions[index], len(b.pieces))
	b.blocks[index].pieces = append(b.blocks[index].pieces, len(b.pieces))
	b.pieces = append(b.pieces, piece{block: index, write: len(b.writes), content: b.intern(data), data: data})
	return nil
}

func (b *builder) intern(data []byte) contentID {
	sum := sha256.Sum256(data)
	id, ok := b.contents[sum]
	if !ok {
		id = contentID(len(b.contents))
		b.contents[sum] = id
	}
	return id
}

func (b *builder) closeInterval(until int) {
	b.open.until, b.open.endPiece, b.open.endWrite = until, len(b.pieces), len(b.writes)
	b.intervals = append(b.intervals, b.open)
	b.open = interval{since: until, firstPiece: len(b.pieces), firstWrite: len(b.writes)}
}
