package statex

import "io"

// Overlay is an image with some whole blocks replaced. With no Below, the others hold zeros.
type Overlay struct {
	Below  io.ReaderAt
	Blocks map[int64][]byte
}

// ReadAt implements io.ReaderAt for reads that lie within the image.
func (o Overlay) ReadAt(p []byte, off int64) (int, error) {
	return readThrough(o.Below, p, off, BlockSize, func(number int64) []byte { return o.Blocks[number] })
}

// readThrough reads from below, but for the blocks of the given size that above has.
func readThrough(below io.ReaderAt, p []byte, off, size int64, above func(number int64) []byte) (int, error) {
	// Most reads of a journal are of one block, and a read from below costs system calls.
	if within := off % size; within+int64(len(p)) <= size {
		if data := above(off / size); int64(len(data)) == size {
			return copy(p, data[within:]), nil
		}
	}
	if below == nil {
		clear(p)
	} else if n, err := below.ReadAt(p, off); n < len(p) {
		return n, err
	}
	for number := off / size; number*size < off+int64(len(p)); number++ {
		if data := above(number); data != nil {
			start := number*size - off
			copy(p[max(start, 0):], data[max(-start, 0):])
		}
	}
	return len(p), nil
}
