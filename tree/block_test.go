package tree

import (
	"bytes"
	"crypto/sha256"
	"strings"
	"testing"
)

func TestBlockKeepsItsBytesInLittleRoom(t *testing.T) {
	repeat := func(s string) []byte { return bytes.Repeat([]byte(s), BlockSize/len(s)) }
	with := func(data []byte, at int) []byte { data[at]++; return data }
	for name, c := range map[string]struct {
		data []byte
		kept int
	}{
		"zeros":                  {repeat("\x00"), 0},
		"pattern":                {repeat("abcdefgh"), period},
		"pattern with zeros":     {repeat("\x00\x00\x00\x00\x00\x00\x00a"), period},
		"longer pattern":         {repeat("0123456789abcdef"), BlockSize},
		"zeros but for the last": {with(repeat("\x00"), BlockSize-1), BlockSize},
		"odd first byte":         {with(repeat("a"), 0), BlockSize},
	} {
		buffer := bytes.Clone(c.data)
		b := NewBlock(3, buffer)
		clear(buffer)
		if len(b.Pattern) != c.kept || !bytes.Equal(b.Bytes(), c.data) || b.Index != 3 {
			t.Errorf("%s: keeps %d bytes, want %d, or reads back wrong", name, len(b.Pattern), c.kept)
		}
		if b.Seal(); b.Zero() != (c.kept == 0) || !b.Zero() && b.Sum != sha256.Sum256(c.data) {
			t.Errorf("%s: sealed, Zero is %t and Sum %x", name, b.Zero(), b.Sum)
		}
	}
}

func TestBlockWithOnlyItsSum(t *testing.T) {
	sum := filled(2, 'a').Sum
	b := Block{Index: 2, Sum: sum}
	if b.Seal(); b.Zero() || b.Bytes() != nil || b.Sum != sum || !strings.Contains(b.String(), "SHA-256") {
		t.Errorf("%v: Zero is %t, with %d bytes", b, b.Zero(), len(b.Bytes()))
	}
}

func TestHolesReadAsZeros(t *testing.T) {
	n := Inode{Blocks: []Block{filled(1, 'a'), filled(3, 'b')}}
	for index, want := range []byte{0, 'a', 0, 'b', 0} {
		if b := n.Block(int64(index)); b.Index != int64(index) || b.Bytes()[0] != want {
			t.Errorf("block %d is %v, want bytes of %#x", index, b, want)
		}
	}
}
