package qemuhook

import (
	"bytes"
	"encoding/binary"
)

// ReadAhead describes reads that a kernel makes in case it needs them, and makes again if they fail and it does.
// No flag marks them, so they are known by their place and order. Within one area of the disk, a request for new
// sectors is needed, and the requests that follow it closely and in ascending order are read-ahead:
//
//	area:     header ... n a a a a a a a ... n a a a a a a a
//	                     |-- Window ---|     |-- Window ---|
type ReadAhead struct {
	// Header is what the area starts with. It is looked for at the start of each read.
	Header []byte
	// SizeAt has the offsets from there of big-endian 32-bit numbers, whose product is the area's size in bytes.
	SizeAt []int
	Window int64 // in bytes
	// Unwanted picks the blocks, of statex.BlockSize, whose read-ahead is refused.
	Unwanted func(block int64) bool
}

// RefuseReadAhead fails such reads with EIO, so that they do not count among Reads. It refuses nothing once the
// guest has read the header and then written. stop ends it, and returns how many reads it refused.
func (e *Export) RefuseReadAhead(rule ReadAhead) (stop func() (refused int)) {
	d, r := &e.disk, &refuser{ReadAhead: rule, asked: map[int64]bool{}}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refuser = r
	return func() int {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.refuser = nil
		return r.refused
	}
}

// A refuser applies a ReadAhead to the requests of one mount.
type refuser struct {
	ReadAhead
	found   bool // the header
	area    extent
	window  extent
	next    int64          // where the window's read-ahead goes on; past the window once it is over
	asked   map[int64]bool // sectors of the area
	refused int
}

// An extent is a range of bytes, without its end.
type extent struct{ start, end int64 }

func (e extent) contains(other extent) bool { return e.start <= other.start && other.end <= e.end }

// refuses is told of each read before it is served.
func (r *refuser) refuses(read extent) bool {
	if !r.area.contains(read) || !r.isAhead(read) {
		return false
	}
	for block := read.start / blockSize; block*blockSize < read.end; block++ {
		if r.Unwanted(block) {
			r.refused++
			return true
		}
	}
	return false
}

// isAhead tells read-ahead from a needed read, and moves the window on.
func (r *refuser) isAhead(read extent) bool {
	first, inWindow := r.noteAsked(read), r.window.contains(read)
	switch {
	case first && !inWindow:
		r.window, r.next = extent{read.start, read.start + r.Window}, read.end
		return false
	case first || inWindow && read.start >= r.next:
		// Where two windows overlap, the second asks again for what has failed in the first.
		r.next = max(r.next, read.end)
		return true
	}
	r.next = r.window.end
	return false
}

// noteAsked says whether all sectors of a read are asked for for the first time.
func (r *refuser) noteAsked(read extent) (first bool) {
	const sector = 512
	first = true
	for n := read.start / sector; n*sector < read.end; n++ {
		first = first && !r.asked[n]
		r.asked[n] = true
	}
	return first
}

// served is told of the data of each read, to find the area on a disk of a size.
func (r *refuser) served(data []byte, off, diskSize int64) {
	if r.found || !bytes.HasPrefix(data, r.Header) {
		return
	}
	size := int64(1)
	for _, at := range r.SizeAt {
		if at+4 > len(data) {
			return
		}
		factor := int64(binary.BigEndian.Uint32(data[at:]))
		if factor == 0 || size > (diskSize-off)/factor {
			return
		}
		size *= factor
	}
	r.found, r.area = true, extent{off + int64(len(data)), off + size}
}

// written is told of each write. By then a replay has read its journal, and if that lies in pieces,
// the area has other blocks between them, whose reads must not fail.
func (r *refuser) written() { r.area = extent{} }
