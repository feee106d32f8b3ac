package qemuhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/statex"
)

// RecorderArgs returns QEMU's arguments for a block node that a Recorder can hook.
// Between recordings it is a disk of zeros that forgets what it is given.
func RecorderArgs(node string, size int64) []string {
	return []string{
		"-blockdev", fmt.Sprintf("driver=null-co,node-name=%s-idle,size=%d,read-zeroes=on", node, size),
		"-blockdev", fmt.Sprintf("driver=raw,node-name=%[1]s,file=%[1]s-idle,discard=unmap", node),
	}
}

// Recorder is one recording under way.
type Recorder struct {
	monitor *Monitor
	node    string
	log     *os.File
	marks   []mark
}

type mark struct {
	label  string
	offset int64 // the size of the log at the time
}

// Record puts a fresh overlay of base, and the logging filter, under a node made with RecorderArgs.
// base is a raw image, or qcow2 with no backing file. overlay and log are empty files, which need
// no name; the caller closes them after Stop. The guest must not be using the disk.
func Record(ctx context.Context, monitor *Monitor, node string, base, overlay, log *os.File) (*Recorder, error) {
	graph, err := hookGraph(fmt.Sprintf(`"node-name":"%s-hook"`, node), base, overlay, log)
	if err != nil {
		return nil, err
	}
	if _, err := monitor.Run(ctx, "blockdev-add", []byte(graph), nil); err != nil {
		return nil, err
	}
	r := &Recorder{monitor: monitor, node: node, log: log}
	return r, r.attach(ctx, "hook")
}

// Filename returns what another QEMU can open, in place of a file, as the disk that Record
// makes. The files must stay open meanwhile. The log is whole after each write, however that QEMU ends.
func Filename(base, overlay, log *os.File) (string, error) {
	graph, err := hookGraph(`"log-super-update-interval":1`, base, overlay, log)
	return `json:{"driver":"raw","file":` + graph + "}", err
}

// hookGraph prepares overlay, and returns the options of the logging filter and all below it. more is further members.
func hookGraph(more string, base, overlay, log *os.File) (string, error) {
	format, size, err := snapshots.FormatOf(base)
	if err != nil {
		return "", err
	}
	// No power failure of the host is simulated, so QEMU need not sync the files.
	file := func(f *os.File, readOnly bool) string {
		driver := "file"
		if info, err := f.Stat(); err == nil && info.Mode()&os.ModeDevice != 0 {
			driver = "host_device"
		}
		return fmt.Sprintf(`{"driver":%q,"filename":"/proc/%d/fd/%d","read-only":%t,"locking":"off","cache":{"no-flush":true,"direct":false}}`,
			driver, os.Getpid(), f.Fd(), readOnly)
	}
	return fmt.Sprintf(`{"driver":"blklogwrites",%s,"discard":"unmap","log-sector-size":512,"log":%s,`+
		`"file":{"driver":"qcow2","discard":"unmap","file":%s,"backing":{"driver":%q,"file":%s}}}`,
		more, file(log, false), file(overlay, false), format, file(base, true)), snapshots.WriteEmptyLayer(overlay, size)
}

func (r *Recorder) attach(ctx context.Context, child string) error {
	options := fmt.Appendf(nil, `{"options":[{"driver":"raw","node-name":%q,"discard":"unmap","file":"%s-%s"}]}`, r.node, r.node, child)
	_, err := r.monitor.Run(ctx, "blockdev-reopen", options, nil)
	return err
}

// Mark pins a label to the log: every request that the guest has seen complete comes before it.
func (r *Recorder) Mark(label string) error {
	info, err := r.log.Stat()
	if err == nil {
		r.marks = append(r.marks, mark{label, info.Size()})
	}
	return err
}

// Stop takes the hook out, and returns the log up to the last mark. The guest must not be using the disk.
func (r *Recorder) Stop(ctx context.Context) ([]statex.Entry, error) {
	if err := r.attach(ctx, "idle"); err != nil {
		return nil, err
	}
	if _, err := r.monitor.Run(ctx, "blockdev-del", fmt.Appendf(nil, `{"node-name":"%s-hook"}`, r.node), nil); err != nil {
		return nil, err
	}
	info, err := r.log.Stat()
	if err != nil {
		return nil, err
	}
	raw := make([]byte, info.Size())
	if _, err := r.log.ReadAt(raw, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	logged, ends, err := parseLive(raw)
	if err != nil {
		return nil, err
	}
	var entries []statex.Entry
	next := 0
	for _, m := range r.marks {
		for ; next < len(logged) && ends[next] <= m.offset; next++ {
			entries = append(entries, logged[next])
		}
		entries = append(entries, statex.Entry{Kind: statex.Mark, Label: m.label})
	}
	return entries, nil
}
