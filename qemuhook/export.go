package qemuhook

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"sync/atomic"

	"github.com/powercut/powercut/statex"
)

const (
	blockSize = statex.BlockSize
	maxLogged = 64 << 20
)

// ExportArgs returns QEMU's arguments for a block node on an Export, reached through QEMU's descriptor fd.
func ExportArgs(node string, fd int) []string {
	return []string{"-blockdev",
		fmt.Sprintf("driver=nbd,node-name=%s,server.type=fd,server.str=%d,discard=unmap,cache.no-flush=on", node, fd)}
}

// Export is a disk in memory: an image, which it never changes, under what the guest has written since.
// It is safe for concurrent use.
type Export struct {
	disk     scratchDisk
	requests atomic.Int64
}

// NewExport returns a disk of zeros.
func NewExport(size int64) *Export {
	e := &Export{disk: scratchDisk{size: size, zeros: make([]byte, blockSize)}}
	e.Load(nil)
	return e
}

// Serve offers one NBD client a range of the disk as a disk of its own, until it leaves.
func (e *Export) Serve(conn net.Conn, start, size int64) error {
	return serveNBD(conn, exportedDisk{e, start, size})
}

// Requests counts those that all clients have sent.
func (e *Export) Requests() int64 { return e.requests.Load() }

// Load makes the disk hold image, or zeros for nil, and forgets all reads and writes.
// The guest must then drop whatever it has cached.
func (e *Export) Load(image io.ReaderAt) {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now = statex.Overlay{Below: image, Blocks: map[int64][]byte{}}
	d.seen, d.reads, d.log, d.writes, d.stored = map[int64]bool{}, nil, nil, 0, 0
	d.ignoresDiscards = false
}

// IgnoreDiscards makes the disk keep what is discarded, as any disk may, until the next Load.
func (e *Export) IgnoreDiscards() {
	e.disk.mu.Lock()
	defer e.disk.mu.Unlock()
	e.disk.ignoresDiscards = true
}

// Reads returns, in order, the blocks of the image that were read since the last call.
// A block that the guest had overwritten is left out, since its data did not come from the image.
func (e *Export) Reads() []int64 {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	reads := d.reads
	d.reads, d.seen = nil, map[int64]bool{}
	return reads
}

// Failure returns the first error in reading an image. The guest has seen it as an error of its disk.
func (e *Export) Failure() error {
	e.disk.mu.Lock()
	defer e.disk.mu.Unlock()
	return e.disk.failure
}

// Writes returns the number of writes and discards since Load.
func (e *Export) Writes() int {
	e.disk.mu.Lock()
	defer e.disk.mu.Unlock()
	return e.disk.writes
}

// After returns the disk as it was after the first n of those. Later writes do not change it.
// Only the first 64 MiB of writes are told apart: for any n past them, it is the disk as it is now.
func (e *Export) After(n int) statex.Overlay {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	if n > len(d.log) {
		return statex.Overlay{Below: d.now.Below, Blocks: maps.Clone(d.now.Blocks)}
	}
	then := statex.Overlay{Below: d.now.Below, Blocks: map[int64][]byte{}}
	for _, w := range d.log[:n] {
		for i, data := range w.blocks {
			then.Blocks[w.first+int64(i)] = data
		}
	}
	return then
}

// An exportedDisk is the device of a range of an Export.
type exportedDisk struct {
	*Export
	start, size int64
}

func (d exportedDisk) Size() int64 { return d.size }

func (d exportedDisk) ReadAt(p []byte, off int64) (int, error) {
	d.requests.Add(1)
	return d.disk.ReadAt(p, d.start+off)
}

func (d exportedDisk) submit(e statex.Entry) (_ <-chan struct{}, err error) {
	d.requests.Add(1)
	switch off := d.start + e.Offset; {
	case e.Kind == statex.Flush: // no power failure is ever simulated below this disk's log
	case e.Kind == statex.Discard:
		err = d.disk.Discard(off, e.Length)
	case e.Data == nil:
		err = d.disk.WriteZeroes(off, e.Length)
	default:
		_, err = d.disk.WriteAt(e.Data, off)
	}
	return nil, err
}

// A blockRun is one write, widened to whole blocks, which are never changed afterwards.
type blockRun struct {
	first  int64
	blocks [][]byte
}

type scratchDisk struct {
	size  int64
	zeros []byte

	mu     sync.Mutex
	now    statex.Overlay
	log    []blockRun
	writes int
	stored int64 // by those writes, in bytes
	reads  []int64
	seen   map[int64]bool

	ignoresDiscards bool
	refuser         *refuser // or nil
	failure         error
}

func (d *scratchDisk) ReadAt(p []byte, off int64) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.refuser != nil && d.refuser.refuses(extent{off, off + int64(len(p))}) {
		return 0, errOnPurpose
	}
	if err := d.read(p, off); err != nil {
		return 0, err
	}
	if d.refuser != nil {
		d.refuser.served(p, off, d.size)
	}
	return len(p), nil
}

func (d *scratchDisk) read(p []byte, off int64) error {
	for number := off / blockSize; number*blockSize < off+int64(len(p)); number++ {
		if d.now.Blocks[number] == nil && !d.seen[number] {
			d.seen[number] = true
			d.reads = append(d.reads, number)
		}
	}
	if _, err := d.now.ReadAt(p, off); err != nil {
		err = fmt.Errorf("reading the image at offset %d: %w", off, err)
		d.failure = cmp.Or(d.failure, err)
		return err
	}
	return nil
}

func (d *scratchDisk) WriteAt(p []byte, off int64) (int, error) {
	return len(p), d.store(bytes.Clone(p), off, int64(len(p)))
}

func (d *scratchDisk) WriteZeroes(off, length int64) error { return d.store(nil, off, length) }

func (d *scratchDisk) Discard(off, length int64) error {
	d.mu.Lock()
	ignored := d.ignoresDiscards
	d.mu.Unlock()
	if ignored {
		return nil
	}
	return d.WriteZeroes(off, length)
}

// store keeps p, or zeros for nil.
func (d *scratchDisk) store(p []byte, at, length int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.refuser != nil {
		d.refuser.written()
	}
	// The rest of a block that is written in part keeps the image's data, so the block counts as read.
	if err := overwrite(d.now, p, at, length, d.zeros, func(block []byte, off int64) error {
		return d.read(block[:min(blockSize, d.size-off)], off)
	}); err != nil {
		return err
	}
	// A recovery that loops must not fill the host's memory.
	d.writes, d.stored = d.writes+1, d.stored+length
	if d.stored <= maxLogged {
		run := blockRun{first: at / blockSize}
		for number := run.first; number*blockSize < at+length; number++ {
			run.blocks = append(run.blocks, d.now.Blocks[number])
		}
		d.log = append(d.log, run)
	}
	return nil
}
