package statex

import (
	"cmp"
	"fmt"
	"io"
	"math/bits"
)

// BlockSize is the size of the blocks that Reads, Overlay and State.Changed give by number.
const BlockSize = 4096

// SectorSize is the least that a disk writes at once.
const SectorSize = 512

// Model says what a power failure can do to the writes in a disk's cache.
// The zero value is a virtio-blk disk that writes 4 KiB atomically.
type Model struct {
	// Unit is the number of bytes that land or are lost together: a power of two
	// from 512 to BlockSize. Zero means BlockSize.
	Unit int64
	// FUA says that the disk supports forced unit access: a FUA write is durable once it
	// completes, and earlier writes to other places are not. Without it, a FUA write is
	// a write and then a flush, which is how Linux sends it to such a disk.
	FUA bool
	// Discards says what a discarded block holds. Empty means DiscardsZero.
	Discards Discards
}

// Discards is what a disk does with a discard. Linux promises nothing of what such a block reads as.
type Discards string

// The ways to treat a discard.
const (
	DiscardsZero Discards = "zero" // as a write of zeros
	DiscardsKeep Discards = "keep" // the block keeps its contents
	// DiscardsEither is a write of zeros that no flush makes durable. It can be lost until the block is written again.
	DiscardsEither Discards = "either"
)

// unitShift returns the base-2 logarithm of the unit.
func (m Model) unitShift() (int, error) {
	unit := cmp.Or(m.Unit, BlockSize)
	if unit < SectorSize || unit > BlockSize || unit&(unit-1) != 0 {
		return 0, fmt.Errorf("the unit of %d bytes is not a power of two from %d to %d", unit, SectorSize, BlockSize)
	}
	return bits.TrailingZeros64(uint64(unit)), nil
}

// Disk is what a disk held before the log began.
type Disk interface {
	io.ReaderAt
	Size() int64
}

// A layout puts disks end to end in one image, each at the start of a block.
type layout struct {
	disks  []Disk
	starts []int64 // of each disk in the image, in bytes
	size   int64
}

func newLayout(disks []Disk) layout {
	l := layout{disks: disks}
	for _, d := range disks {
		start := (l.size + BlockSize - 1) / BlockSize * BlockSize
		l.starts = append(l.starts, start)
		l.size = start + d.Size()
	}
	return l
}

// ReadAt implements io.ReaderAt. What lies outside every disk reads as zeros.
func (l *layout) ReadAt(p []byte, off int64) (int, error) {
	done := 0
	for i, d := range l.disks {
		from := max(off, l.starts[i])
		to := min(off+int64(len(p)), l.starts[i]+d.Size())
		if from >= to {
			continue
		}
		clear(p[done : from-off])
		part := p[from-off : to-off]
		if n, err := d.ReadAt(part, from-l.starts[i]); n < len(part) {
			return int(from-off) + n, err
		}
		done = int(to - off)
	}
	clear(p[done:])
	return len(p), nil
}
