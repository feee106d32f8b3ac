package specs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ReadAhead describes the reads that a mount makes ahead in its journal, and repeats if they fail and are needed.
type ReadAhead struct {
	// Header is what the journal starts with.
	Header []byte
	// SizeAt has the offsets from there of big-endian 32-bit numbers, whose product is the journal's size in bytes.
	SizeAt []int
	// Window is how many bytes are asked for at once, from the block that is needed.
	Window int64
	// Needed matches what the kernel logs when the read of a needed block of the journal fails.
	Needed *regexp.Regexp
}

// readAheadTable is [read_ahead].
type readAheadTable struct {
	KiB    uint16   `toml:"kib"`
	Header string   `toml:"header"`
	SizeAt []uint16 `toml:"size_at"`
	Needed pattern  `toml:"needed"`
	Source string   `toml:"source"`
}

// resolve returns nil for a table that is left out, or that kib = 0 turns off.
func (t *readAheadTable) resolve() (*ReadAhead, error) {
	const sector = 512 // the smallest read
	if t == nil || t.KiB == 0 {
		return nil, nil
	}
	header, err := hex.DecodeString(strings.Join(strings.Fields(t.Header), ""))
	switch {
	case err != nil || len(header) == 0 || len(header) > sector:
		return nil, fmt.Errorf("read_ahead.header must be from 1 to %d bytes in hexadecimal, not %q", sector, t.Header)
	case len(t.SizeAt) == 0 || slices.Max(t.SizeAt) > sector-4:
		return nil, fmt.Errorf("read_ahead.size_at must list offsets from 0 to %d", sector-4)
	case t.Needed == "":
		return nil, errors.New("read_ahead.needed is missing: what the kernel logs when a read that it needs fails")
	case blank(t.Source):
		return nil, errors.New("read_ahead has no source; say where the kernel repeats a read-ahead that failed")
	}
	r := &ReadAhead{Header: header, Window: int64(t.KiB) << 10, Needed: t.Needed.compile()}
	for _, at := range t.SizeAt {
		r.SizeAt = append(r.SizeAt, int(at))
	}
	return r, nil
}

func (t *readAheadTable) validate() error {
	_, err := t.resolve()
	return err
}
