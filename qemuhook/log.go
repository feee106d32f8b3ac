package qemuhook

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/powercut/powercut/statex"
)

// A dm-log-writes log is a row of sectors. Numbers are little-endian, and the rest of a
// superblock's or a header's sector is zero.
//
//	| superblock | header | data ... | header | header | data ... |
//
//	             0         8            16        24            28
//	superblock   | magic   | version    | entries | sector size |
//
//	             0         8            16        24         32
//	header       | sector  | nr_sectors | flags   | data_len | a mark's label ... |
//
// The kernel and QEMU both count sector and nr_sectors in the superblock's sector size, not in
// the block layer's 512 bytes. A header is followed by nr_sectors of data unless it is a
// discard's. QEMU logs a write-zeroes request as an ordinary write, zeros and all.
const (
	logMagic      = 0x6a736677736872
	logVersion    = 1
	logSuperSize  = 28
	logHeaderSize = 32

	logSector    = 512     // what WriteLog uses, and QEMU by default
	logMaxSector = 1 << 23 // the largest that QEMU accepts
)

// The flags of a header.
const (
	logFlush = 1 << iota // takes effect before the same entry's data
	logFUA
	logDiscard
	logMark
	logMetadata // the file system's hint, with no bearing on durability

	logKnownFlags = logFlush | logFUA | logDiscard | logMark | logMetadata
)

// ParseLog reads a log in the dm-log-writes format, made by the kernel's target or by QEMU's
// blklogwrites filter. The entries' Data alias raw. A request that both flushes and writes
// becomes a Flush and then a Write.
//
// Whatever follows the entries that the superblock counts is ignored, because a log device
// holds stale bytes there. An error numbers entries from 0, as replay-log does.
//
// A log may lack entries that it counts. The whole ones before them then come with a *CutOffError.
func ParseLog(raw []byte) ([]statex.Entry, error) {
	count, sector, err := parseLogSuper(raw)
	if err != nil {
		return nil, err
	}
	p := logParser{raw: raw, sector: sector, pos: sector}
	for p.parsed < count {
		err := p.next()
		if err == nil {
			continue
		}
		err = fmt.Errorf("entry %d of %d, at byte %d: %w", p.parsed, count, p.pos, err)
		if errors.Is(err, errCutOff) {
			return p.entries, &CutOffError{count - p.parsed, err}
		}
		return nil, err
	}
	return p.entries, nil
}

var errCutOff = errors.New("the log is cut off")

// CutOffError says that a log's writer was stopped before it had written all that it had counted. QEMU counts
// an entry when it sets space aside for it, and writes several at once. So a QEMU that is killed can leave a
// log that ends early, or has a gap. What follows a gap cannot be used, since the entries in the gap came first.
type CutOffError struct {
	Entries uint64 // counted, but not returned
	error
}

func validLogSector(size int64) bool {
	return size >= logHeaderSize && size <= logMaxSector && bits.OnesCount64(uint64(size)) == 1
}

func parseLogSuper(raw []byte) (count uint64, sector int64, err error) {
	if len(raw) < logSuperSize {
		return 0, 0, fmt.Errorf("the log is cut off: its %d bytes do not hold a superblock", len(raw))
	}
	le := binary.LittleEndian
	magic, version := le.Uint64(raw), le.Uint64(raw[8:])
	count, sector = le.Uint64(raw[16:]), int64(le.Uint32(raw[24:]))
	switch {
	case magic == 0:
		return 0, 0, errors.New("not a dm-log-writes log, or one that ended before its first flush or mark: " +
			"the superblock is blank")
	case magic != logMagic:
		return 0, 0, fmt.Errorf("not a dm-log-writes log: the magic number is %#x, not %#x", magic, uint64(logMagic))
	case version != logVersion:
		return 0, 0, fmt.Errorf("the log has format version %d, and only %d is known", version, logVersion)
	case !validLogSector(sector):
		return 0, 0, fmt.Errorf("the log is damaged: sector size %d is no power of two from %d to %d",
			sector, logHeaderSize, logMaxSector)
	case int64(len(raw)) < sector:
		return 0, 0, fmt.Errorf("the log is cut off: the superblock has %d of its %d bytes", len(raw), sector)
	}
	return count, sector, nil
}

type logHeader struct {
	sector, sectors, flags, dataLen uint64
}

// check rejects what neither the kernel nor QEMU writes. The format has no checksum, so this is
// all that tells a header from stale bytes.
func (h logHeader) check(sector int64) error {
	limit := uint64(math.MaxInt64 / sector)
	switch {
	case h.flags&^logKnownFlags != 0:
		return fmt.Errorf("unknown flags %#x", h.flags)
	case h.flags == 0 && h.sectors == 0:
		return errors.New("the entry is blank")
	case h.flags&logMark != 0 && (h.flags != logMark || h.sectors != 0):
		return fmt.Errorf("a mark has flags %#x and %d sectors of data", h.flags, h.sectors)
	case h.flags == logMark && h.dataLen > uint64(sector-logHeaderSize):
		return fmt.Errorf("a mark's label of %d bytes overruns its sector", h.dataLen)
	case h.sectors != 0 && (h.sectors > limit || h.sector > limit-h.sectors):
		return fmt.Errorf("%d sectors at sector %d lie beyond any disk", h.sectors, h.sector)
	}
	return nil
}

type logParser struct {
	raw     []byte
	sector  int64
	pos     int64  // of the next header
	parsed  uint64 // headers so far; each gives up to two entries
	entries []statex.Entry
}

// next consumes one header and its data. After an error the parser has not moved.
func (p *logParser) next() error {
	rest := p.raw[p.pos:]
	if int64(len(rest)) < p.sector {
		return fmt.Errorf("%w: the header has %d of its %d bytes", errCutOff, len(rest), p.sector)
	}
	if int64(bytes.Count(rest[:p.sector], []byte{0})) == p.sector {
		return fmt.Errorf("%w: the header was never written", errCutOff)
	}
	le := binary.LittleEndian
	h := logHeader{le.Uint64(rest), le.Uint64(rest[8:]), le.Uint64(rest[16:]), le.Uint64(rest[24:])}
	if err := h.check(p.sector); err != nil {
		return fmt.Errorf("the log is damaged: %w", err)
	}
	offset, length := int64(h.sector)*p.sector, int64(h.sectors)*p.sector
	var data []byte
	if h.flags&logDiscard == 0 {
		data = rest[p.sector:]
		if int64(len(data)) < length {
			return fmt.Errorf("%w: the write has %d of its %d bytes", errCutOff, len(data), length)
		}
		data = data[:length:length]
	}

	if h.flags&logFlush != 0 {
		p.entries = append(p.entries, statex.Entry{Kind: statex.Flush})
	}
	switch {
	case h.flags == logMark:
		label := bytes.TrimRight(rest[logHeaderSize:][:h.dataLen], "\x00")
		p.entries = append(p.entries, statex.Entry{Kind: statex.Mark, Label: string(label)})
	case length == 0: // a bare flush, whose sector means nothing
	case h.flags&logDiscard != 0:
		p.entries = append(p.entries, statex.Entry{Kind: statex.Discard, Offset: offset, Length: length})
	default:
		p.entries = append(p.entries, statex.Entry{
			Kind: statex.Write, Offset: offset, Length: length, Data: data, FUA: h.flags&logFUA != 0,
		})
	}
	p.pos += p.sector + int64(len(data))
	p.parsed++
	return nil
}
