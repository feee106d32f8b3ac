package statex

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"testing"
)

// distinctWrite fills each of its blocks with contents of its own.
func distinctWrite(serial, first, blocks int) Entry {
	data := make([]byte, blocks*BlockSize)
	for b := range blocks {
		binary.LittleEndian.PutUint64(data[b*BlockSize:], uint64(serial+1)<<32|uint64(b))
	}
	return Entry{Offset: int64(first) * BlockSize, Length: int64(len(data)), Data: data}
}

func BenchmarkManyWrites(b *testing.B) {
	var log []Entry
	for i := range 2000 {
		log = append(log, distinctWrite(i, i, 1))
	}
	benchmarkLog(b, log, 2000)
}

func BenchmarkLargeWrite(b *testing.B) {
	const blocks = 20 << 20 / BlockSize
	benchmarkLog(b, []Entry{distinctWrite(0, 0, blocks)}, blocks)
}

// benchmarkLog explores with a recovery that four blocks steer, and that copies none or all of the others.
func benchmarkLog(b *testing.B, log []Entry, blocks int64) {
	build := func(b *testing.B) *Space {
		space, err := NewSpace(log, Model{}, io.NewSectionReader(Overlay{}, 0, blocks*BlockSize))
		if err != nil {
			b.Fatal(err)
		}
		return space
	}
	b.Run("NewSpace", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			build(b)
		}
	})
	space := build(b)
	for _, copied := range []int64{0, blocks} {
		reads := Reads{Used: []int64{blocks - 1, 0, blocks / 2, blocks / 3}}
		for number := range copied {
			reads.Data = append(reads.Data, number)
		}
		explorer := funcs{
			recover: func(context.Context, State) (Reads, error) { return reads, nil },
			visit:   func(c *Class) bool { return c.First().Position() <= c.At(c.Until()).Position() },
		}
		for _, lose := range []int{1, 30, AnyLoss} {
			b.Run(fmt.Sprintf("Explore/copied=%d/lose=%d", copied, lose), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					p, err := Explore(b.Context(), space, Limits{Lose: lose, Budget: 100, Workers: 1}, explorer)
					if err != nil || !p.Exhaustive {
						b.Fatal(p, err)
					}
				}
			})
		}
	}
}
