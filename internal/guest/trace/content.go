package trace

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/powercut/powercut/tree"
)

// Content is what a name leads to. That of a symbolic link is its target. The zero Content is no such name.
type Content struct {
	Type tree.Type
	Size int64
	Sum  uint64
}

// Empty says whether there is no data to lose.
func (c Content) Empty() bool { return c.Size == 0 }

// Found is a name in a recovered tree.
type Found struct {
	Content
	// Prefixes has the sum of the file's first n bytes, for each n that was asked for and is below its size.
	Prefixes map[int64]uint64
}

// StartsWith says whether c is all or the start of f.
func (f Found) StartsWith(c Content) bool {
	sum, known := f.Prefixes[c.Size]
	return f.Content == c || f.Type == c.Type && (c.Empty() || known && sum == c.Sum)
}

// Disk is a recovered tree, by path.
type Disk map[string]Found

// A Summer sums a file, and some of its prefixes, in one pass. A hole and written zeros give the same sum.
// The sum is not cryptographic, since guests compute it under emulation and no file is made to collide.
type Summer struct {
	digest   xxhash.Digest
	lengths  []int64
	prefixes map[int64]uint64
}

// NewSummer takes the lengths of the prefixes, ascending.
func NewSummer(lengths []int64) *Summer {
	return &Summer{digest: *xxhash.New(), lengths: lengths, prefixes: map[int64]uint64{}}
}

// Add takes the data at an offset, which is a multiple of tree.BlockSize past all earlier data.
func (s *Summer) Add(offset int64, data []byte) {
	for len(data) > 0 {
		block := data[:min(len(data), tree.BlockSize)]
		for len(s.lengths) > 0 && s.lengths[0] < offset+int64(len(block)) {
			prefix := s.digest
			addBlock(&prefix, offset, block[:max(s.lengths[0]-offset, 0)])
			s.prefixes[s.lengths[0]], s.lengths = prefix.Sum64(), s.lengths[1:]
		}
		addBlock(&s.digest, offset, block)
		offset, data = offset+int64(len(block)), data[len(block):]
	}
}

// addBlock leaves out the zeros at the end of a block, so that a file's size does not change the sum of its data.
func addBlock(digest *xxhash.Digest, offset int64, block []byte) {
	if block = bytes.TrimRight(block, "\x00"); len(block) == 0 {
		return
	}
	var place [16]byte
	binary.LittleEndian.PutUint64(place[:], uint64(offset))
	binary.LittleEndian.PutUint64(place[8:], uint64(len(block)))
	_, _ = digest.Write(place[:]) // a digest takes all that it is given
	_, _ = digest.Write(block)
}

// Finish returns the file, which has that type and size.
func (s *Summer) Finish(kind tree.Type, size int64) Found {
	sum := s.digest.Sum64()
	for _, length := range s.lengths {
		if length < size {
			s.prefixes[length] = sum
		}
	}
	return Found{Content{kind, size, sum}, s.prefixes}
}

func (c Content) String() string {
	switch c.Type {
	case "":
		return "no such file"
	case tree.File:
		return fmt.Sprint(c.Size, " bytes")
	}
	return "a " + string(c.Type)
}
