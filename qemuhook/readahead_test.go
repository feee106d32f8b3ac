package qemuhook

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
)

// The journal of these tests lies at a fixed place, and has blocks of a size that each test chooses.
const (
	journalStart  = 64 << 10
	journalBlocks = 200
	aheadBytes    = 32 << 10
)

// A journalReader reads as a kernel does: through a cache, and ahead from each block that it has never asked for.
type journalReader struct {
	*Export
	size          int64 // of a block
	cached, asked map[int64]bool
}

func journalImage(size int64, blocks uint32) io.ReaderAt {
	image := make([]byte, 1<<20)
	copy(image[journalStart:], "JRNL")
	binary.BigEndian.PutUint32(image[journalStart+4:], uint32(size))
	binary.BigEndian.PutUint32(image[journalStart+8:], blocks)
	return bytes.NewReader(image)
}

func journalRule(unwanted func(int64) bool) ReadAhead {
	return ReadAhead{Header: []byte("JRNL"), SizeAt: []int{4, 8}, Window: aheadBytes, Unwanted: unwanted}
}

func newJournalReader(size int64, blocks uint32) *journalReader {
	j := &journalReader{NewExport(1 << 20), size, map[int64]bool{}, map[int64]bool{}}
	j.Load(journalImage(size, blocks))
	return j
}

func (j *journalReader) ask(n int64) bool {
	if !j.cached[n] {
		_, err := j.disk.ReadAt(make([]byte, j.size), journalStart+n*j.size)
		j.asked[n], j.cached[n] = true, err == nil
	}
	return j.cached[n]
}

func (j *journalReader) need(n int64) bool {
	isNew := !j.asked[n]
	ok := j.ask(n)
	for ahead := n + 1; isNew && ahead < min(n+aheadBytes/j.size, journalBlocks); ahead++ {
		j.ask(ahead)
	}
	return ok
}

func everyBlock(int64) bool { return true }

func TestOnlyNeededReadsAreServed(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		j := newJournalReader(1024<<random.IntN(3), journalBlocks)
		stop := j.RefuseReadAhead(journalRule(everyBlock))
		j.ask(0)
		want := []int64{journalStart / blockSize}
		// The first pass skips blocks that the second reads, and both may wrap around.
		start := 1 + random.Int64N(journalBlocks-1)
		for _, longestStep := range []int64{12, 2} {
			for i := int64(0); i < 60; i += 1 + random.Int64N(longestStep) {
				n := 1 + (start+i)%(journalBlocks-1)
				if !j.need(n) {
					t.Fatalf("seed %d: block %d is needed and refused", seed, n)
				}
				want = append(want, (journalStart+n*j.size)/blockSize)
			}
		}
		slices.Sort(want)
		got := slices.Sorted(slices.Values(j.Reads()))
		if refused := stop(); refused == 0 || !slices.Equal(got, slices.Compact(want)) {
			t.Fatalf("seed %d: %d refusals left the reads %v, and not %v", seed, refused, got, slices.Compact(want))
		}
	}
}

func TestWhereNothingIsRefused(t *testing.T) {
	header := func(j *journalReader) { j.ask(0) }
	for name, c := range map[string]struct {
		blocks   uint32
		unwanted func(int64) bool
		before   func(*journalReader)
		refused  int
	}{
		"no exception":        {journalBlocks, everyBlock, header, 7},
		"before the header":   {journalBlocks, everyBlock, func(*journalReader) {}, 0},
		"past the journal":    {13, everyBlock, header, 2},
		"an impossible size":  {1 << 31, everyBlock, header, 0},
		"blocks of no matter": {journalBlocks, func(n int64) bool { return n == journalStart/blockSize+12 }, header, 1},
		"after a write": {journalBlocks, everyBlock, func(j *journalReader) {
			header(j)
			_, _ = j.disk.WriteAt(make([]byte, blockSize), 0) // a whole block cannot fail
		}, 0},
	} {
		j := newJournalReader(blockSize, c.blocks)
		stop := j.RefuseReadAhead(journalRule(c.unwanted))
		c.before(j)
		j.need(10)
		if refused := stop(); refused != c.refused || j.Failure() != nil {
			t.Errorf("%s: %d refusals, not %d; failure: %v", name, refused, c.refused, j.Failure())
		}
		if j.need(100); !j.cached[101] {
			t.Errorf("%s: a read is refused after the stop", name)
		}
	}
}

type unreadableImage struct{}

var errUnreadable = errors.New("the host's disk is broken")

func (unreadableImage) ReadAt([]byte, int64) (int, error) { return 0, errUnreadable }

// Both reach the guest as EIO, but only one is the host's failure.
func TestRefusalIsNoFailure(t *testing.T) {
	read := func(e *Export, block int64) (nbdErrno, error) {
		s := &nbdServer{dev: exportedDisk{e, 0, e.disk.size}, wire: nbdWire{conn: &net.UnixConn{}}}
		offset := uint64(journalStart + block*blockSize)
		err := s.answer(nbdRequest{command: nbdCmdRead, offset: offset, length: blockSize})
		return nbdErrno(binary.BigEndian.Uint32(s.wire.out[4:])), errors.Join(err, s.devErr)
	}
	j := newJournalReader(blockSize, journalBlocks)
	j.RefuseReadAhead(journalRule(everyBlock))
	j.ask(0)
	j.ask(1)
	if errno, err := read(j.Export, 2); errno != nbdEIO || err != nil || j.Failure() != nil {
		t.Errorf("a refusal gives %d, with the errors %v and %v", errno, err, j.Failure())
	}
	j.Load(unreadableImage{})
	errno, err := read(j.Export, 50)
	if errno != nbdEIO || !errors.Is(err, errUnreadable) || !errors.Is(j.Failure(), errUnreadable) {
		t.Errorf("a failure gives %d, with the errors %v and %v", errno, err, j.Failure())
	}
}
