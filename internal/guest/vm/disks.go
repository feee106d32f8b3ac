package vm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/qemuhook"
)

// diskArgs returns QEMU's arguments for the recorded disks and then the exported ones, whose descriptors follow each
// other from firstDiskFD. notify is an option of each virtio device.
func (c Config) diskArgs(notify string) (args []string) {
	// The host fails some requests on purpose, so QEMU passes errors on, and diskFailure tells of the real ones.
	virtioBlk := func(name string) []string {
		return []string{"-device", fmt.Sprintf("virtio-blk-pci,drive=%[1]s,serial=%[1]s,num-queues=1,"+
			"physical_block_size=4096,write-cache=on,request-merging=off,write-zeroes=off,werror=report,rerror=report",
			name) + notify}
	}
	for i := range c.disks() {
		name, fd := protocol.Recorded.Serial(i), firstDiskFD+i
		if c.FUA {
			args = append(args, "-chardev", fmt.Sprintf("socket,id=%s,fd=%d", name, fd),
				"-device", fmt.Sprintf("virtserialport,chardev=%s,nr=%d", name, protocol.FirstDiskPort+i))
		} else {
			args = append(append(args, qemuhook.RecorderArgs(name, fd)...), virtioBlk(name)...)
		}
	}
	for i := range c.disks() {
		name := protocol.Exported.Serial(i)
		args = append(append(args, qemuhook.ExportArgs(name, firstDiskFD+c.disks()+i)...), virtioBlk(name)...)
	}
	return args
}

// serveDisks answers the requests to each disk until QEMU ends. If that fails, whoever waits for the guest finds out.
func (g *Guest) serveDisks(c Config) {
	n := c.disks()
	g.Recorder, g.Export = qemuhook.NewRecorder(c.DiskSize, c.Overlap), qemuhook.NewExport(int64(n)*c.DiskSize)
	g.served = make(chan error, 2*n)
	serveRecorded := g.Recorder.Serve
	if c.FUA {
		serveRecorded = g.Recorder.ServeKernel
	}
	for i := range n {
		go func() { g.served <- serveRecorded(g.disks[i], i) }()
		go func() { g.served <- g.Export.Serve(g.disks[n+i], int64(i)*c.DiskSize, c.DiskSize) }()
	}
}

// diskFailure returns the host's failure to serve a disk. The guest has seen that as an error of its disk, so a call
// during which it happened must not be believed.
// answered says that QEMU is alive, and so has not ended a connection itself.
func (g *Guest) diskFailure(answered bool) error {
	err := cmp.Or(g.Export.Failure(), g.Recorder.Latest().Failure())
	if err == nil && answered {
		select {
		case cause := <-g.served:
			g.served <- cause
			err = errors.Join(errors.New("the connection has ended"), cause)
		default:
		}
	}
	if err != nil {
		return fmt.Errorf("serving a disk to the guest: %w", err)
	}
	return nil
}
