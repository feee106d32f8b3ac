package snapshots

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
)

// A qcow2 version 3 file is written here in one pass, and its header last:
//
//	| header | data ... L2 | data ... L2 | ... | L1 | refcount blocks | refcount table |
//
// Each L2 table follows the data that it maps. Within a table, a run of equal clusters is stored
// once, with the length of the run as its refcount. A cluster is as large as a block of the crash
// model: a layer then holds the blocks that differ and nothing else, and QEMU never copies up to
// serve a write of one block.
const (
	clusterBits = 12
	clusterSize = 1 << clusterBits
	sectorSize  = 512

	tableEntries    = clusterSize / 8
	tableSpan       = tableEntries * clusterSize // of the disk, in bytes
	refcountOrder   = 4                          // 16 bits each
	refcountEntries = clusterSize / 2

	// maxSize is what the largest L1 table that QEMU opens, of 32 MiB, can map.
	maxSize = (32 << 20) / 8 * tableSpan

	entryZero   = 1 << 0  // reads as zeros, whatever the backing file holds
	entryCopied = 1 << 63 // has refcount 1, so may be written in place

	qcow2Magic       = 0x514649fb // "QFI\xfb"
	extBackingFormat = 0xe2792aca
	backingFormat    = "qcow2"
)

// qcow2Header is the start of the file, big-endian.
type qcow2Header struct {
	Magic, Version        uint32
	BackingOffset         uint64
	BackingSize           uint32
	ClusterBits           uint32
	Size                  uint64
	_                     uint32 // encryption
	L1Entries             uint32
	L1Offset              uint64
	RefcountTableOffset   uint64
	RefcountTableClusters uint32
	_                     [12]byte // internal snapshots
	_                     [24]byte // feature bits
	RefcountOrder         uint32
	HeaderSize            uint32
}

// WriteEmptyLayer writes a qcow2 image of size bytes that holds no data and names no backing
// file, for a caller that attaches one in QEMU. The size is rounded up to a multiple of 512, as
// QEMU rounds a raw image's.
func WriteEmptyLayer(w io.WriterAt, size int64) error {
	l, err := newLayer(w, size, 4*clusterSize)
	if err != nil {
		return err
	}
	return l.finish("")
}

// layer writes one qcow2 file. Its clusters must be given in ascending order.
type layer struct {
	file    io.WriterAt
	out     *bufio.Writer
	size    int64
	end     int64 // of the file, counting what out still holds
	l1      []byte
	l2      [clusterSize]byte
	l2Index int64 // where in l1 the table being filled belongs; -1 if it is empty

	last      []byte           // the data that was stored last for this table, or nothing
	lastEntry []byte           // within l2: the first entry that points to it
	shares    map[int64]uint16 // by cluster of the file: its refcount less one
}

func checkSize(size int64) error {
	if size <= 0 || size > maxSize {
		return fmt.Errorf("an image of %d bytes is outside the range from 1 byte to %d TiB", size, int64(maxSize>>40))
	}
	return nil
}

func newLayer(w io.WriterAt, size int64, buffer int) (*layer, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	return &layer{
		file:    w,
		out:     bufio.NewWriterSize(io.NewOffsetWriter(w, clusterSize), buffer),
		size:    size,
		end:     clusterSize,
		l1:      make([]byte, 8*ceilDiv(size, tableSpan)),
		shares:  map[int64]uint16{},
		l2Index: -1,
	}, nil
}

// put makes the image hold data, which is one whole cluster, at the given cluster number.
func (l *layer) put(cluster int64, data []byte) error {
	if index := cluster / tableEntries; index != l.l2Index {
		if err := l.endTable(); err != nil {
			return err
		}
		l.l2Index = index
	}
	entry := l.l2[cluster%tableEntries*8:]
	if allZero(data) {
		binary.BigEndian.PutUint64(entry, entryZero)
		return nil
	}
	if bytes.Equal(data, l.last) {
		shared := offsetIn(l.lastEntry, 0)
		binary.BigEndian.PutUint64(l.lastEntry, uint64(shared)) // without entryCopied
		binary.BigEndian.PutUint64(entry, uint64(shared))
		l.shares[shared/clusterSize]++
		return nil
	}
	binary.BigEndian.PutUint64(entry, uint64(l.end)|entryCopied)
	l.last, l.lastEntry = append(l.last[:0], data...), entry
	return l.append(data)
}

func (l *layer) endTable() error {
	if l.l2Index < 0 {
		return nil
	}
	binary.BigEndian.PutUint64(l.l1[l.l2Index*8:], uint64(l.end)|entryCopied)
	err := l.append(l.l2[:])
	clear(l.l2[:])
	l.l2Index, l.last = -1, l.last[:0]
	return err
}

// append adds p to the file, padded to whole clusters.
func (l *layer) append(p []byte) error {
	padded := ceilDiv(int64(len(p)), clusterSize) * clusterSize
	l.end += padded
	if _, err := l.out.Write(p); err != nil {
		return err
	}
	_, err := l.out.Write(make([]byte, padded-int64(len(p))))
	return err
}

// finish writes the tables and the header. backing names a qcow2 file, or is empty.
func (l *layer) finish(backing string) error {
	if err := l.endTable(); err != nil {
		return err
	}
	h := qcow2Header{
		Magic:         qcow2Magic,
		Version:       3,
		ClusterBits:   clusterBits,
		Size:          uint64(ceilDiv(l.size, sectorSize) * sectorSize),
		L1Entries:     uint32(len(l.l1) / 8),
		L1Offset:      uint64(l.end),
		RefcountOrder: refcountOrder,
	}
	if err := l.append(l.l1); err != nil {
		return err
	}
	table, err := l.appendRefcountBlocks()
	if err != nil {
		return err
	}
	h.RefcountTableOffset = uint64(l.end)
	h.RefcountTableClusters = uint32(ceilDiv(int64(len(table)), clusterSize))
	if err := l.append(table); err != nil {
		return err
	}
	if err := l.out.Flush(); err != nil {
		return err
	}
	return writeHeader(l.file, h, backing)
}

// appendRefcountBlocks returns the refcount table, which must be the last thing in the file.
func (l *layer) appendRefcountBlocks() (table []byte, err error) {
	// The blocks also count themselves and their table, which can call for another block.
	used := l.end / clusterSize
	total, blocks := used, int64(0)
	for blocks*refcountEntries < total {
		blocks = ceilDiv(total, refcountEntries)
		total = used + blocks + ceilDiv(blocks, tableEntries)
	}
	counts := make([]byte, 0, clusterSize)
	for first := int64(0); first < total; first += refcountEntries {
		counts = counts[:0]
		for cluster := first; cluster < min(first+refcountEntries, total); cluster++ {
			counts = binary.BigEndian.AppendUint16(counts, 1+l.shares[cluster])
		}
		table = binary.BigEndian.AppendUint64(table, uint64(l.end))
		if err := l.append(counts); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// writeHeader fills the first cluster: h, the extensions up to an empty one, the backing name.
func writeHeader(w io.WriterAt, h qcow2Header, backing string) error {
	be := binary.BigEndian
	cluster := make([]byte, clusterSize)
	h.HeaderSize = uint32(binary.Size(h))
	if backing != "" {
		ext := cluster[h.HeaderSize:]
		be.PutUint32(ext, extBackingFormat)
		be.PutUint32(ext[4:], uint32(len(backingFormat)))
		copy(ext[8:], backingFormat)
		// The name goes well clear of the extensions, whose end the zeros between them mark.
		h.BackingOffset, h.BackingSize = sectorSize, uint32(len(backing))
		copy(cluster[h.BackingOffset:], backing)
	}
	if _, err := binary.Encode(cluster, be, h); err != nil {
		return err
	}
	_, err := w.WriteAt(cluster, 0)
	return err
}

// allZero compares p with itself shifted by a byte, which is as fast as memcmp.
func allZero(p []byte) bool {
	return len(p) == 0 || p[0] == 0 && bytes.Equal(p[1:], p[:len(p)-1])
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
