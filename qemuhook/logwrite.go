package qemuhook

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/powercut/powercut/statex"
)

// logMaxLabel leaves a NUL after the label, because replay-log compares it as a C string.
const logMaxLabel = logSector - logHeaderSize - 1

// WriteLog writes entries in the dm-log-writes format with 512-byte sectors, for ParseLog and
// for xfstests' replay-log. Writes and discards must cover whole sectors. A mark's label is cut
// to 479 bytes, as the kernel cuts it.
func WriteLog(w io.Writer, entries []statex.Entry) error {
	out := bufio.NewWriterSize(w, 64<<10)
	le := binary.LittleEndian
	var sector [logSector]byte
	le.PutUint64(sector[0:], logMagic)
	le.PutUint64(sector[8:], logVersion)
	le.PutUint64(sector[16:], uint64(len(entries)))
	le.PutUint32(sector[24:], logSector)
	if _, err := out.Write(sector[:]); err != nil {
		return err
	}
	for i, e := range entries {
		h, err := logHeaderOf(e)
		if err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
		clear(sector[:])
		le.PutUint64(sector[0:], h.sector)
		le.PutUint64(sector[8:], h.sectors)
		le.PutUint64(sector[16:], h.flags)
		le.PutUint64(sector[24:], h.dataLen)
		copy(sector[logHeaderSize:], e.Label[:h.dataLen])
		if _, err := out.Write(sector[:]); err != nil {
			return err
		}
		if e.Kind == statex.Write {
			if _, err := out.Write(e.Data); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

func logHeaderOf(e statex.Entry) (logHeader, error) {
	h := logHeader{sector: uint64(e.Offset / logSector), sectors: uint64(e.Length / logSector)}
	if e.Disk != 0 {
		return h, fmt.Errorf("it is of disk %d, and a log holds only one disk", e.Disk)
	}
	switch e.Kind {
	case statex.Flush:
		return logHeader{flags: logFlush}, nil
	case statex.Mark:
		n := min(len(e.Label), logMaxLabel)
		for n > 0 && n < len(e.Label) && !utf8.RuneStart(e.Label[n]) {
			n--
		}
		return logHeader{flags: logMark, dataLen: uint64(n)}, nil
	case statex.Discard:
		h.flags = logDiscard
	case statex.Write:
		if int64(len(e.Data)) != e.Length {
			return h, fmt.Errorf("a write of length %d has %d bytes of data", e.Length, len(e.Data))
		}
		if e.FUA {
			h.flags = logFUA
		}
	default:
		return h, fmt.Errorf("unknown kind %d", e.Kind)
	}
	if e.Offset < 0 || e.Length <= 0 || e.Offset%logSector != 0 || e.Length%logSector != 0 {
		return h, fmt.Errorf("%d bytes at offset %d are not whole sectors of %d bytes", e.Length, e.Offset, logSector)
	}
	return h, h.check(logSector)
}
