package statex

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"
)

// State is what the disks hold after one power failure. It is immutable, and reads like one
// image in which the disks lie end to end, each at the start of a block.
type State struct {
	space *Space
	pos   int
	cut   int   // no piece from here on has landed
	lost  []int // the pieces below cut that have not landed either, ascending
}

// Loss is a write that has not landed, or not all of it.
type Loss struct {
	Entry  int // in the log
	Blocks int // how many of the blocks that it changes are missing; their size is Model.Unit
	Of     int
}

// Position says when the power failed: the log entries before it had completed, and no other.
func (s State) Position() int { return s.pos }

// Lost lists the writes that completed before the failure and are missing, in whole or in part.
func (s State) Lost() []Loss {
	var losses []Loss
	for _, p := range s.lost {
		w := s.space.writes[s.space.pieces[p].write]
		if len(losses) == 0 || losses[len(losses)-1].Entry != w.entry {
			losses = append(losses, Loss{Entry: w.entry, Of: w.end - w.first})
		}
		losses[len(losses)-1].Blocks++
	}
	return losses
}

// LosingOnly returns s with each write that Lost lists landed in full, but for those in lost.
func (s State) LosingOnly(lost []Loss) State {
	s.lost = slices.DeleteFunc(slices.Clone(s.lost), func(p int) bool {
		entry := s.space.writes[s.space.pieces[p].write].entry
		return !slices.ContainsFunc(lost, func(l Loss) bool { return l.Entry == entry })
	})
	return s
}

// Torn returns the write that the failure interrupted after its first blocks, if there is one.
func (s State) Torn() (Loss, bool) {
	if s.cut == len(s.space.pieces) {
		return Loss{}, false
	}
	w := s.space.writes[s.space.pieces[s.cut].write]
	return Loss{Entry: w.entry, Blocks: w.end - s.cut, Of: w.end - w.first}, s.cut > w.first
}

// Size returns the image's size in bytes.
func (s State) Size() int64 { return s.space.base.size }

// Disk returns what one of the disks holds.
func (s State) Disk(n int) Disk {
	base := &s.space.base
	return io.NewSectionReader(s, base.starts[n], base.disks[n].Size())
}

// ReadAt implements io.ReaderAt.
func (s State) ReadAt(p []byte, off int64) (int, error) {
	if off >= s.Size() {
		return 0, io.EOF
	}
	inside := p[:min(int64(len(p)), s.Size()-off)]
	n, err := readThrough(&s.space.base, inside, off, s.space.unit(), s.newData)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Changed lists the blocks that differ from the base image, ascending.
func (s State) Changed() []int64 {
	var numbers []int64
	for i, b := range s.space.blocks {
		if s.content(i) != b.original {
			numbers = append(numbers, (b.number<<s.space.unitShift)/BlockSize)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Agrees says whether s and other, two states of one space, hold the same bytes in a block.
func (s State) Agrees(other State, number int64) bool {
	for unit, end := s.space.unitsOf(number); unit < end; unit++ {
		i, ok := s.space.blockAt[unit]
		if ok && s.content(i) != other.content(i) {
			return false
		}
	}
	return true
}

// Key is equal for two states of one space exactly when their bytes are.
func (s State) Key() [sha256.Size]byte {
	ids := make([]byte, 0, 4*len(s.space.blocks))
	for i := range s.space.blocks {
		ids = binary.LittleEndian.AppendUint32(ids, uint32(s.content(i)))
	}
	return sha256.Sum256(ids)
}

// equal compares as Key does, but stops at the first difference.
func (s State) equal(other State) bool {
	for i := range s.space.blocks {
		if s.content(i) != other.content(i) {
			return false
		}
	}
	return true
}

const noPiece = -1

// newData returns what a block holds, or nil if no write to it has landed.
func (s State) newData(number int64) []byte {
	if i, ok := s.space.blockAt[number]; ok {
		if p := s.landed(i); p != noPiece {
			return s.space.pieces[p].data
		}
	}
	return nil
}

// landed returns the piece that blocks[i] holds, or noPiece if it is as in the base image.
func (s State) landed(i int) int {
	pieces := s.space.blocks[i].pieces
	n, _ := slices.BinarySearch(pieces, s.cut)
	for _, p := range slices.Backward(pieces[:n]) {
		if _, lost := slices.BinarySearch(s.lost, p); !lost {
			return p
		}
	}
	return noPiece
}

func (s State) content(i int) contentID {
	if p := s.landed(i); p != noPiece {
		return s.space.pieces[p].content
	}
	return s.space.blocks[i].original
}
