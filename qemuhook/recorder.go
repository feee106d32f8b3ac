package qemuhook

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/powercut/powercut/statex"
)

// RecorderArgs returns QEMU's arguments for a block node on a disk of a Recorder, reached through QEMU's descriptor fd.
func RecorderArgs(node string, fd int) []string {
	return []string{"-blockdev",
		fmt.Sprintf("driver=nbd,node-name=%s,server.type=fd,server.str=%d,discard=unmap", node, fd)}
}

// Recorder serves a guest the disks of its latest Recording. It is safe for concurrent use.
type Recorder struct {
	diskSize int64
	overlap  bool
	latest   atomic.Pointer[Recording]
	requests atomic.Int64
}

// NewRecorder returns one whose disks hold zeros, and forget what they are given. See NewRecording for overlap.
func NewRecorder(diskSize int64, overlap bool) *Recorder {
	r := &Recorder{diskSize: diskSize, overlap: overlap}
	r.Record(nil).Close()
	return r
}

// Record makes the disks hold an image, and logs what is written to them. The guest must not be using the disks,
// and must drop whatever it has cached. The caller closes the recording.
func (r *Recorder) Record(image io.ReaderAt) *Recording {
	recording := NewRecording(image, r.diskSize, r.overlap)
	r.latest.Store(recording)
	return recording
}

// Latest returns the last recording, which may be closed.
func (r *Recorder) Latest() *Recording { return r.latest.Load() }

// Requests counts those that the disks have had.
func (r *Recorder) Requests() int64 { return r.requests.Load() }

// Serve answers the NBD client of one disk until it leaves.
func (r *Recorder) Serve(conn net.Conn, disk int) error {
	return serveNBD(conn, recordedDisk{r, disk})
}

// ServeKernel is Serve for Linux's own nbd driver, which has no handshake and may send writes with FUA.
func (r *Recorder) ServeKernel(conn net.Conn, disk int) error {
	s := &nbdServer{dev: recordedDisk{r, disk}, wire: nbdWire{conn: conn}, toKernel: true}
	return s.serve()
}

// A recordedDisk is the device of one disk of a Recorder.
type recordedDisk struct {
	*Recorder
	number int
}

func (d recordedDisk) Size() int64 { return d.diskSize }

func (d recordedDisk) ReadAt(p []byte, off int64) (int, error) {
	d.requests.Add(1)
	return d.Latest().ReadAt(p, int64(d.number)*d.diskSize+off)
}

func (d recordedDisk) submit(e statex.Entry) (<-chan struct{}, error) {
	d.requests.Add(1)
	e.Disk = d.number
	return d.Latest().submit(e)
}
