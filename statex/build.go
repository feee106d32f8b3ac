package statex

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
)

// NewSpace returns the crash states of a log. Entry.Disk is an index into disks.
// The space keeps the disks and the entries' data, and changes neither.
func NewSpace(log []Entry, model Model, disks ...Disk) (*Space, error) {
	shift, err := model.unitShift()
	if err != nil {
		return nil, err
	}
	b := builder{
		Space:    &Space{base: newLayout(disks), unitShift: shift, blockAt: map[int64]int{}},
		model:    model,
		contents: map[[sha256.Size]byte]contentID{},
		zeros:    make([]byte, 1<<shift),
		open:     interval{versions: map[int][]int{}, opening: true},
	}
	for i, e := range log {
		if err := b.add(i, e); err != nil {
			return nil, fmt.Errorf("log entry %d: %w", i, err)
		}
	}
	b.closeInterval(len(log), func(int) bool { return true })
	return b.Space, nil
}

// A builder makes a Space from the entries of a log, in order.
type builder struct {
	*Space
	model    Model
	contents map[[sha256.Size]byte]contentID
	zeros    []byte
	open     interval
}

func (b *builder) add(entry int, e Entry) error {
	if e.Kind == Mark {
		return nil
	}
	if e.Disk < 0 || e.Disk >= len(b.base.disks) {
		return fmt.Errorf("there is no disk %d among %d", e.Disk, len(b.base.disks))
	}
	durable := func(block int) bool { return b.blocks[block].disk == e.Disk }
	if e.Kind == Flush {
		b.closeInterval(entry, durable)
		return nil
	}
	first := len(b.pieces)
	if err := b.addWrite(entry, e); err != nil {
		return err
	}
	if !e.FUA {
		return nil
	}
	if b.model.FUA {
		durable = func(block int) bool { return slices.Max(b.open.versions[block]) >= first }
	}
	b.closeInterval(entry, durable)
	// A FUA write can be lost only while it is in flight, so the position after it is the next interval's.
	b.open.since++
	return nil
}

func (b *builder) addWrite(entry int, e Entry) error {
	size := b.base.disks[e.Disk].Size()
	if e.Offset < 0 || e.Length < 0 || e.Length > size-e.Offset {
		return fmt.Errorf("%d bytes at offset %d lie outside the disk of %d bytes", e.Length, e.Offset, size)
	}
	if e.Kind == Write && int64(len(e.Data)) != e.Length {
		return fmt.Errorf("a write of %d bytes has %d bytes of data", e.Length, len(e.Data))
	}
	if e.Kind == Discard && b.model.Discards == DiscardsKeep {
		return nil
	}
	first, unit := len(b.pieces), b.unit()
	for off, end := e.Offset, e.Offset+e.Length; off < end; {
		n := min(end-off, unit-off%unit)
		part := b.zeros[:n]
		if e.Kind == Write {
			part = e.Data[off-e.Offset:][:n]
		}
		if err := b.addPiece(e, off, part); err != nil {
			return err
		}
		off += n
	}
	if len(b.pieces) > first {
		b.writes = append(b.writes, write{entry: entry, first: first, end: len(b.pieces)})
	}
	return nil
}

// addPiece stores a part of e, which lies within one block, at an offset of e's disk.
func (b *builder) addPiece(e Entry, off int64, part []byte) error {
	number, within := b.blockNumber(e.Disk, off), off%b.unit()
	index, known := b.blockAt[number]
	var old []byte
	afterDiscard := false
	if known {
		pieces := b.blocks[index].pieces
		last := b.pieces[pieces[len(pieces)-1]]
		old, afterDiscard = last.data, last.optional
	} else {
		old = make([]byte, b.unit())
		_, err := b.base.ReadAt(old, number<<b.unitShift)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("reading the base image: %w", err)
		}
	}
	// A FUA write that repeats bytes still in the cache needs a piece, since it makes them durable.
	// So does a write of zeros to a block that a discard may not have cleared.
	makesDurable := e.FUA && b.model.FUA && known && len(b.open.versions[index]) > 0 || afterDiscard && e.Kind == Write
	if !makesDurable && slices.Equal(old[within:][:len(part)], part) {
		return nil
	}
	data := part
	if len(part) < len(old) {
		data = slices.Clone(old)
		copy(data[within:], part)
	}
	if !known {
		index = len(b.blocks)
		b.blockAt[number] = index
		b.blocks = append(b.blocks, block{number: number, disk: e.Disk, original: b.intern(old)})
	}
	b.open.versions[index] = append(b.open.versions[index], len(b.pieces))
	b.blocks[index].pieces = append(b.blocks[index].pieces, len(b.pieces))
	b.pieces = append(b.pieces, piece{block: index, write: len(b.writes), content: b.intern(data), data: data,
		optional: e.Kind == Discard && b.model.Discards == DiscardsEither})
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

// closeInterval ends the open interval at a log position, and opens the next one.
// The blocks that have not become durable there take their versions along.
func (b *builder) closeInterval(until int, durable func(block int) bool) {
	b.open.until, b.open.endPiece, b.open.endWrite = until, len(b.pieces), len(b.writes)
	b.intervals = append(b.intervals, b.open)
	next := interval{since: until, firstPiece: len(b.pieces), firstWrite: len(b.writes), versions: map[int][]int{}}
	for block, versions := range b.open.versions {
		if durable(block) {
			versions = b.optionalEnd(versions)
		}
		if len(versions) == 0 {
			continue
		}
		next.versions[block] = slices.Clip(versions)
		for _, p := range versions {
			next.carried = append(next.carried, b.pieces[p].write)
		}
	}
	slices.Sort(next.carried)
	next.carried = slices.Clone(slices.Compact(next.carried))
	b.open = next
}

// optionalEnd returns the optional pieces that some versions of a block end with.
func (b *builder) optionalEnd(versions []int) []int {
	n := len(versions)
	for n > 0 && b.pieces[versions[n-1]].optional {
		n--
	}
	return versions[n:]
}
