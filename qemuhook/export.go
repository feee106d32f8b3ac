package qemuhook

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/powercut/powercut/statex"
)

const blockSize = statex.BlockSize

// ExportArgs returns QEMU's arguments for a block node on an Export, reached through QEMU's descriptor fd.
func ExportArgs(node string, fd int) []string {
	return []string{"-blockdev", fmt.Sprintf("driver=nbd,node-name=%s,server.type=fd,server.str=%d,discard=unmap,cache.no-flush=on", node, fd)}
}

// Export is a disk in memory: an image, which it never changes, under what the guest has written since.
// It is safe for concurrent use.
type Export struct{ disk scratchDisk }

// NewExport returns a disk of zeros.
func NewExport(size int64) *Export {
	e := &Export{scratchDisk{size: size, zeros: make([]byte, blockSize)}}
	e.Load(nil)
	return e
}

// Serve answers one NBD client until it leaves.
func (e *Export) Serve(conn net.Conn) error { return serveNBD(conn, &e.disk) }

// Load makes the disk hold image, or zeros for nil, and forgets all reads and writes.
// The guest must then drop whatever it has cached.
func (e *Export) Load(image io.ReaderAt) {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	d.image, d.written, d.seen, d.reads, d.log = image, map[int64][]byte{}, map[int64]bool{}, nil, nil
}

// Reads returns, in order, the blocks of the image that were read since the last call.
// A block that the guest had overwritten is not the image's any more.
func (e *Export) Reads() []int64 {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	reads := d.reads
	d.reads, d.seen = nil, map[int64]bool{}
	return reads
}

// Writes returns the writes and discards since Load, in order. The caller must not change them.
func (e *Export) Writes() []statex.Entry {
	d := &e.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log[:len(d.log):len(d.log)]
}

type scratchDisk struct {
	size  int64
	zeros []byte

	mu      sync.Mutex
	image   io.ReaderAt
	written map[int64][]byte // whole blocks, which are replaced and never changed
	log     []statex.Entry
	reads   []int64
	seen    map[int64]bool
}

func (d *scratchDisk) Size() int64 { return d.size }

// Flush has nothing to do: no power failure is ever simulated below this disk's log.
func (d *scratchDisk) Flush() error { return nil }

func (d *scratchDisk) ReadAt(p []byte, off int64) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(p), d.read(p, off)
}

func (d *scratchDisk) read(p []byte, off int64) error {
	if d.image == nil {
		clear(p)
	} else if n, err := d.image.ReadAt(p, off); n < len(p) {
		return fmt.Errorf("reading the image at offset %d: %w", off, err)
	}
	for number := off / blockSize; number*blockSize < off+int64(len(p)); number++ {
		if data, ok := d.written[number]; ok {
			start := number*blockSize - off
			copy(p[max(start, 0):], data[max(-start, 0):])
		} else if !d.seen[number] {
			d.seen[number] = true
			d.reads = append(d.reads, number)
		}
	}
	return nil
}

func (d *scratchDisk) WriteAt(p []byte, off int64) (int, error) {
	return len(p), d.store(statex.Entry{Kind: statex.Write, Offset: off, Length: int64(len(p)), Data: bytes.Clone(p)})
}

func (d *scratchDisk) Discard(off, length int64) error {
	return d.store(statex.Entry{Kind: statex.Discard, Offset: off, Length: length})
}

func (d *scratchDisk) store(e statex.Entry) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.log = append(d.log, e)
	for off, end := e.Offset, e.Offset+e.Length; off < end; {
		n := min(end-off, blockSize-off%blockSize)
		data := d.zeros[:n]
		if e.Kind == statex.Write {
			data = e.Data[off-e.Offset:][:n]
		}
		if n < blockSize {
			// The rest of the block lives on, so it counts as read.
			whole, start := make([]byte, blockSize), off-off%blockSize
			if err := d.read(whole[:min(blockSize, d.size-start)], start); err != nil {
				return err
			}
			copy(whole[off%blockSize:], data)
			data = whole
		}
		d.written[off/blockSize] = data
		off += n
	}
	return nil
}
