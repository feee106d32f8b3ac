package tree

import (
	"bytes"
	"crypto/sha256"
)

// BlockSize is the unit in which contents are digested.
const BlockSize = 4096

// period is the length of the pattern that workloads fill a block with.
const period = 8

// Block is BlockSize bytes of a file, with zeros past the file's end. With only Index set, it is all zeros.
type Block struct {
	Index int64
	// Sum is the SHA-256 of the block. NewBlock leaves it to Seal, so that a guest under emulation need not hash.
	Sum [sha256.Size]byte
	// Pattern, repeated, gives the block's bytes. It is nil where only Sum was kept.
	Pattern []byte
}

// NewBlock describes data, which is BlockSize long, without keeping it.
func NewBlock(index int64, data []byte) Block {
	if bytes.Equal(data[period:], data[:BlockSize-period]) {
		data = data[:period]
		if bytes.Count(data, []byte{0}) == period {
			return Block{Index: index}
		}
	}
	return Block{Index: index, Pattern: bytes.Clone(data)}
}

// Zero says whether the block holds only zeros.
func (b Block) Zero() bool { return b.Pattern == nil && b.Sum == [sha256.Size]byte{} }

// Bytes returns the block's contents, or nil if only their sum is known.
func (b Block) Bytes() []byte {
	switch {
	case b.Zero():
		return make([]byte, BlockSize)
	case b.Pattern == nil:
		return nil
	}
	return bytes.Repeat(b.Pattern, BlockSize/len(b.Pattern))
}

// Seal fills in Sum.
func (b *Block) Seal() {
	if b.Pattern != nil {
		b.Sum = sha256.Sum256(b.Bytes())
	}
}
