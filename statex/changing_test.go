package statex_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/powercut/powercut/statex"
)

func TestChanging(t *testing.T) {
	const size = statex.BlockSize
	write := func(block int64) statex.Entry {
		return statex.Entry{Kind: statex.Write, Offset: block * size, Length: size, Data: bytes.Repeat([]byte{1}, size)}
	}
	flush := statex.Entry{Kind: statex.Flush}
	log := []statex.Entry{write(0), flush, write(1), flush, flush, write(2), flush, write(3)}
	space, err := statex.NewSpace(log, statex.Model{}, bytes.NewReader(make([]byte, 5*size)))
	if err != nil {
		t.Fatal(err)
	}
	for pos, want := range map[int][]int64{1: {0, 1, 2, 3}, 3: {0, 1, 2, 3}, 6: {1, 2, 3}, 8: {2, 3}} {
		var got []int64
		for block := range int64(5) {
			if space.InOrder(pos).Changing(block) {
				got = append(got, block)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("at position %d, blocks %v are changing, not %v", pos, got, want)
		}
	}
}
