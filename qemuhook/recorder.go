package qemuhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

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
	graph, err := hookGraph(base, overlay, log)
	if err != nil {
		return nil, err
	}
	graph.Name = node + "-hook"
	if err := monitor.run(ctx, command{Name: "blockdev-add", Arguments: graph}, nil); err != nil {
		return nil, err
	}
	r := &Recorder{monitor: monitor, node: node, log: log}
	return r, r.attach(ctx, "hook")
}

// Filename returns what another QEMU can open, in place of a file, as the disk that Record
// makes. The files must stay open meanwhile. The log is whole after each write, however that QEMU ends.
func Filename(base, overlay, log *os.File) (string, error) {
	graph, err := hookGraph(base, overlay, log)
	if err != nil {
		return "", err
	}
	graph.SuperInterval = 1
	options, err := json.Marshal(blockNode{Driver: "raw", File: graph})
	return "json:" + string(options), err
}

// attach puts the node NODE-child, which exists already, under the guest's disk.
func (r *Recorder) attach(ctx context.Context, child string) error {
	type options struct {
		blockNode
		File string `json:"file"` // a name, in place of the options of a new node
	}
	arguments := struct {
		Options []options `json:"options"`
	}{[]options{{blockNode{Driver: "raw", Name: r.node, Discard: "unmap"}, r.node + "-" + child}}}
	return r.monitor.run(ctx, command{Name: "blockdev-reopen", Arguments: arguments}, nil)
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
	hook := struct {
		Name string `json:"node-name"`
	}{r.node + "-hook"}
	if err := r.monitor.run(ctx, command{Name: "blockdev-del", Arguments: hook}, nil); err != nil {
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
