package statex

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCountAndEnumerateMatchBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := models().Draw(t, "model")
		space := m.space()
		for lose := AnyLoss; lose <= 3; lose++ {
			states := m.counted(lose)
			if got := space.Count(lose); got.Int64() != int64(len(states)) {
				t.Fatalf("Count(%d) = %v, want %d", lose, got, len(states))
			}
			if lose == AnyLoss {
				continue
			}
			want, got := map[sighting]int{}, map[sighting]int{}
			for _, s := range states {
				want[sighting{s.image, s.from}]++
			}
			var lost []int
			for s := range space.Enumerate(lose) {
				got[sight(s)]++
				lost = append(lost, len(s.Lost()))
			}
			if !maps.Equal(got, want) || !slices.IsSorted(lost) {
				t.Fatalf("Enumerate(%d) = %v, losing %v writes; want %v, fewest lost first", lose, got, lost, want)
			}
		}
	})
}

func TestStateDescribesItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := models().Draw(t, "model")
		states := slices.Collect(m.space().Enumerate(2))
		other := rapid.SampledFrom(states).Draw(t, "other")
		off := rapid.IntRange(0, diskBlocks*BlockSize-1).Draw(t, "offset")
		images, keys := map[image]bool{}, map[[sha256.Size]byte]image{}
		for _, s := range states {
			im := imageOf(s)
			if known, ok := keys[s.Key()]; ok && known != im {
				t.Fatalf("%v and %v have one key", known, im)
			}
			images[im], keys[s.Key()] = true, im
			var changed []int64
			for b, content := range imageOf(other) {
				if im[b] != m.base[b] {
					changed = append(changed, int64(b))
				}
				if s.Agrees(other, int64(b)) != (im[b] == content) {
					t.Fatalf("Agrees is wrong about block %d of %v and %v", b, im, imageOf(other))
				}
			}
			if !slices.Equal(s.Changed(), changed) {
				t.Fatalf("Changed() = %v, want %v", s.Changed(), changed)
			}
		}
		if len(keys) != len(images) {
			t.Fatalf("%d keys for %d images", len(keys), len(images))
		}
		p := make([]byte, other.Size()+1)
		n, err := other.ReadAt(p, int64(off))
		if !errors.Is(err, io.EOF) || !bytes.Equal(p[:n], imageOf(other).bytes()[off:]) {
			t.Fatalf("reading from %d past the end gives %d bytes, %v, or the wrong bytes", off, n, err)
		}
	})
}

func TestEnumerateStopsWhenTold(t *testing.T) {
	space := separateWrites(4).space()
	for stop := range int(space.Count(2).Int64()) {
		calls := 0
		space.Enumerate(2)(func(State) bool { calls++; return calls <= stop })
		if calls != stop+1 {
			t.Errorf("%d calls after a refusal at call %d", calls, stop+1)
		}
	}
}

type brokenDisk struct{}

func (brokenDisk) Size() int64 { return BlockSize }

func (brokenDisk) ReadAt([]byte, int64) (int, error) { return 0, errors.New("bad sector") }

func TestNewSpaceNamesTheBadEntry(t *testing.T) {
	for want, e := range map[string]Entry{
		"512 bytes at offset 4096 lie outside": {Kind: Discard, Offset: BlockSize, Length: 512},
		"512 bytes at offset -512 lie outside": {Kind: Discard, Offset: -512, Length: 512},
		"-1 bytes at offset 0 lie outside":     {Kind: Discard, Length: -1},
		"a write of 512 bytes has 3 bytes":     {Kind: Write, Length: 512, Data: []byte("abc")},
		"reading the base image: bad sector":   {Kind: Discard, Length: 512},
	} {
		_, err := NewSpace([]Entry{{Kind: Mark}, e}, Model{}, brokenDisk{})
		if err == nil || !strings.Contains(err.Error(), "log entry 1: "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
