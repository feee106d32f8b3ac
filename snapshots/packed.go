package snapshots

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// Pack writes a disk into an empty file, as qcow2 with no backing file. Zeros take no room there,
// and a run of equal blocks takes that of one block for each 2 MiB.
func Pack(file io.WriterAt, disk Image) error {
	l, err := newLayer(file, disk.Size(), batchClusters*clusterSize)
	if err != nil {
		return err
	}
	buf := make([]byte, batchClusters*clusterSize)
	for off := nextData(disk, 0); off < disk.Size(); off = nextData(disk, off+int64(len(buf))) {
		if err := readPadded(disk, buf, off); err != nil {
			return fmt.Errorf("read the base: %w", err)
		}
		for at := 0; at < len(buf); at += clusterSize {
			data := buf[at : at+clusterSize]
			if allZero(data) {
				continue
			}
			if err := l.put((off+int64(at))/clusterSize, data); err != nil {
				return err
			}
		}
	}
	return l.finish("")
}

// Packed is the disk in a file that Pack wrote. It is a Sparse image.
type Packed struct {
	file *os.File
	size int64
	l1   []byte
}

// OpenPacked reads the tables of a file that Pack wrote. The file must stay open while the result is in use.
func OpenPacked(file *os.File) (*Packed, error) {
	h, err := readHeader(file)
	if err != nil {
		return nil, err
	}
	p := &Packed{file: file, size: int64(h.Size)}
	if h.Magic != qcow2Magic || h.ClusterBits != clusterBits || checkSize(p.size) != nil {
		return nil, fmt.Errorf("%s is damaged: its header is wrong", file.Name())
	}
	p.l1 = make([]byte, 8*ceilDiv(p.size, tableSpan))
	if err := p.readFile(p.l1, int64(h.L1Offset)); err != nil {
		return nil, err
	}
	return p, nil
}

// Size returns the disk's size in bytes.
func (p *Packed) Size() int64 { return p.size }

// NextData implements Sparse.
func (p *Packed) NextData(off int64) int64 {
	for off < p.size && offsetIn(p.l1, off/tableSpan) == 0 {
		off += tableSpan - off%tableSpan
	}
	return off
}

// ReadAt implements io.ReaderAt.
func (p *Packed) ReadAt(buf []byte, off int64) (int, error) {
	done := 0
	for done < len(buf) {
		at := off + int64(done)
		if at >= p.size {
			return done, io.EOF
		}
		n := int(min(int64(len(buf)-done), tableSpan-at%tableSpan, p.size-at))
		if err := p.readWithinTable(buf[done:done+n], at); err != nil {
			return done, err
		}
		done += n
	}
	return done, nil
}

// readWithinTable reads a range that one L2 table maps.
func (p *Packed) readWithinTable(buf []byte, off int64) error {
	table := offsetIn(p.l1, off/tableSpan)
	if table == 0 {
		clear(buf)
		return nil
	}
	entries := make([]byte, 8*ceilDiv(off%clusterSize+int64(len(buf)), clusterSize))
	if err := p.readFile(entries, table+off%tableSpan/clusterSize*8); err != nil {
		return err
	}
	var last []byte // the part before this one
	for i := int64(0); len(buf) > 0; i++ {
		within := off % clusterSize
		part := buf[:min(int64(len(buf)), clusterSize-within)]
		switch cluster := offsetIn(entries, i); {
		case cluster == 0:
			clear(part)
		case len(last) == clusterSize && cluster == offsetIn(entries, i-1):
			copy(part, last)
		default:
			if err := p.readFile(part, cluster+within); err != nil {
				return err
			}
		}
		last, buf, off = part, buf[len(part):], off+int64(len(part))
	}
	return nil
}

// readFile never returns io.EOF, which callers of ReadAt would take for the end of the disk.
func (p *Packed) readFile(buf []byte, off int64) error {
	_, err := p.file.ReadAt(buf, off)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is damaged: it is cut off", p.file.Name())
	}
	return err
}

// offsetIn returns the place in the file to which an entry of an L1 or L2 table points, or 0.
func offsetIn(table []byte, index int64) int64 {
	return int64(binary.BigEndian.Uint64(table[8*index:]) &^ entryCopied)
}
