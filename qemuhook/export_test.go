package qemuhook

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

// A loadedExport is driven as the NBD server drives it. Its last block is a short one.
type loadedExport struct {
	*Export
	t *testing.T
}

const exportSize = 7*blockSize + 512

func exportImage() []byte { return bytes.Repeat([]byte{'o'}, exportSize) }

// loadExport also checks, when the test ends, that the image has not changed.
func loadExport(t *testing.T) loadedExport {
	image, e := exportImage(), NewExport(exportSize)
	e.Load(bytes.NewReader(image))
	t.Cleanup(func() {
		if !bytes.Equal(image, exportImage()) {
			t.Error("the image was changed")
		}
	})
	return loadedExport{e, t}
}

func (e loadedExport) read(off, length int64) {
	e.t.Helper()
	if _, err := e.disk.ReadAt(make([]byte, length), off); err != nil {
		e.t.Fatal(err)
	}
}

// write discards for a fill of 0. It spoils its buffer afterwards, as a server that reuses one would.
func (e loadedExport) write(off, length int64, fill byte) {
	e.t.Helper()
	var err error
	if p := bytes.Repeat([]byte{fill}, int(length)); fill == 0 {
		err = e.disk.Discard(off, length)
	} else {
		_, err = e.disk.WriteAt(p, off)
		clear(p)
	}
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e loadedExport) wantReads(want ...int64) {
	e.t.Helper()
	if got := e.Reads(); !slices.Equal(got, want) {
		e.t.Errorf("Reads() = %v, want %v", got, want)
	}
}

func (e loadedExport) wantBytes(what string, disk io.ReaderAt, want []byte) {
	e.t.Helper()
	got := bytes.Repeat([]byte{'?'}, exportSize)
	if _, err := disk.ReadAt(got, 0); err != nil || !bytes.Equal(got, want) {
		e.t.Errorf("%s holds the wrong bytes (error: %v)", what, err)
	}
}

func TestExportNotesReadsOnceAndInOrder(t *testing.T) {
	e := loadExport(t)
	e.read(5*blockSize, blockSize)
	e.read(2*blockSize-1, 2)
	e.read(4*blockSize, 2*blockSize)
	e.read(blockSize, 512)
	e.wantReads(5, 1, 2, 4)
	e.wantReads()
	e.read(5*blockSize, 1)
	e.wantReads(5)
}

func TestExportDoesNotNoteOverwrittenBlocks(t *testing.T) {
	e := loadExport(t)
	e.read(0, 1)
	e.write(0, 2*blockSize, 'a')
	e.write(3*blockSize, blockSize, 0)
	e.write(blockSize, 512, 'b')
	e.read(0, 5*blockSize)
	e.wantReads(0, 2, 4)
}

func TestExportNotesWhatAPartialWriteKeeps(t *testing.T) {
	e := loadExport(t)
	e.write(blockSize+512, 2*blockSize, 'a')
	e.write(5*blockSize, 512, 0)
	e.wantReads(1, 3, 5)
}

func TestExportAfterEachWrite(t *testing.T) {
	e := loadExport(t)
	wants, early := [][]byte{exportImage()}, []io.ReaderAt{e.After(0)}
	for _, w := range []struct {
		off, length int64
		fill        byte
	}{
		{0, 3 * blockSize, 'a'}, {512, 512, 'b'}, {2*blockSize + 512, 3 * blockSize, 0},
		{3 * blockSize, 512, 'c'}, {7 * blockSize, 512, 'd'},
	} {
		e.write(w.off, w.length, w.fill)
		want := bytes.Clone(wants[len(wants)-1])
		copy(want[w.off:], bytes.Repeat([]byte{w.fill}, int(w.length)))
		e.wantBytes("the disk", &e.disk, want)
		wants, early = append(wants, want), append(early, e.After(e.Writes()))
	}
	for n, want := range wants {
		e.wantBytes("After, taken at the end,", e.After(n), want)
	}
	e.Load(nil)
	for n, want := range wants {
		e.wantBytes("After, taken at the time,", early[n], want)
	}
}

func TestExportLoadForgets(t *testing.T) {
	e := loadExport(t)
	e.read(blockSize, 1)
	e.write(0, blockSize, 'a')
	e.Load(nil)
	if e.Writes() != 0 {
		t.Errorf("Writes() = %d after Load", e.Writes())
	}
	e.wantBytes("the disk", &e.disk, make([]byte, exportSize))
	e.wantReads(0, 1, 2, 3, 4, 5, 6, 7)
}

func TestExportReportsAnUnreadableImage(t *testing.T) {
	e := NewExport(exportSize)
	e.Load(bytes.NewReader(nil))
	_, readErr := e.disk.ReadAt(make([]byte, 512), 0)
	_, writeErr := e.disk.WriteAt(make([]byte, 512), 0)
	if !errors.Is(readErr, io.EOF) || !errors.Is(writeErr, io.EOF) {
		t.Errorf("a read gives %v and a partial write %v, want the image's error", readErr, writeErr)
	}
}

func TestIgnoredDiscardsKeepTheImageUntilTheNextLoad(t *testing.T) {
	image := bytes.NewReader(bytes.Repeat([]byte{7}, 2*blockSize))
	e := NewExport(image.Size())
	firstBytes := func() [2]byte {
		disk := make([]byte, image.Size())
		err := errors.Join(e.disk.Discard(0, blockSize), e.disk.WriteZeroes(blockSize, blockSize))
		if _, readErr := e.disk.ReadAt(disk, 0); err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return [2]byte{disk[0], disk[blockSize]}
	}
	e.Load(image)
	e.IgnoreDiscards()
	ignored := firstBytes()
	e.Load(image)
	if obeyed := firstBytes(); ignored != [2]byte{7, 0} || obeyed != [2]byte{0, 0} {
		t.Errorf("a discarded and a zeroed block start with %v, and after Load with %v", ignored, obeyed)
	}
}
