package baseimage

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

type inMemory struct{ *bytes.Reader }

func (inMemory) NextData(off int64) int64 { return off }

func holding(text string) *Image { return &Image{Sparse: inMemory{bytes.NewReader([]byte(text))}} }

func TestJoinReadsAsOneFile(t *testing.T) {
	image, err := Join([]*Image{holding("abcd"), holding("efgh"), holding("ijkl")})
	if err != nil {
		t.Fatal(err)
	}
	whole := bytes.NewReader([]byte("abcdefghijkl"))
	for off := range int64(14) {
		for length := 1; length < 14; length++ {
			got, want := make([]byte, length), make([]byte, length)
			n, err := image.ReadAt(got, off)
			wantN, wantErr := whole.ReadAt(want, off)
			if n != wantN || errors.Is(err, io.EOF) != (wantErr != nil) || !bytes.Equal(got, want) {
				t.Errorf("%d bytes at %d: got %q, %v", length, off, got[:n], err)
			}
		}
	}
	if _, err := Join([]*Image{holding("abcd"), holding("ef")}); !errors.Is(err, ErrUnusable) {
		t.Errorf("disks of two sizes: %v", err)
	}
}
