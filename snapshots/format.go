package snapshots

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// Format is QEMU's name for the format of an image file.
type Format string

// The formats of a base image.
const (
	Raw   Format = "raw"
	Qcow2 Format = "qcow2"
)

// FormatOf returns the format of a file or block device, and the size of the disk that it holds.
func FormatOf(f *os.File) (Format, int64, error) {
	h, err := readHeader(f)
	if err != nil {
		return "", 0, err
	}
	if h.Magic == qcow2Magic {
		return Qcow2, int64(h.Size), nil
	}
	size, err := f.Seek(0, io.SeekEnd) // Stat has no size for a block device
	return Raw, size, err
}

// readHeader reads the start of any file as a header. What lies past the file's end reads as zeros.
func readHeader(f *os.File) (qcow2Header, error) {
	var h qcow2Header
	start := make([]byte, binary.Size(h))
	if _, err := f.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	_, err := binary.Decode(start, binary.BigEndian, &h)
	return h, err
}
