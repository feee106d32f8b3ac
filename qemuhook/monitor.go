// Package qemuhook serves the disks of a stock QEMU over NBD, and so sees each request.
//
// A Recorder logs each write, flush and discard before the guest sees it complete, and can hold or fail one.
// An Export serves a crash state, and notes which blocks are read. Both keep the guest's writes in memory:
//
//	virtio-blk → nbd → Recorder or Export → any io.ReaderAt
//
// For a QEMU that is not powercut's, Filename has QEMU's own filter write a log:
//
//	raw → blklogwrites → qcow2 overlay → base image
//
// The filter sits above qcow2, because below it would see qcow2's own metadata.
package qemuhook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/digitalocean/go-qemu/qmp"
)

// monitorTimeout bounds a command, for which go-qemu would wait for ever.
const monitorTimeout = time.Minute

// Monitor is a QMP connection. After an error it is not to be used, except to Close.
// It never subscribes to events, since one that is not read would block go-qemu.
type Monitor struct {
	socket *qmp.SocketMonitor
	ready  bool
}

// Dial connects to a listening QMP socket. QEMU need not have started yet.
func Dial(path string) (*Monitor, error) {
	socket, err := qmp.NewSocketMonitor("unix", path, monitorTimeout)
	if err != nil {
		return nil, fmt.Errorf("connecting to QEMU's monitor: %w", err)
	}
	return &Monitor{socket: socket}, nil
}

// Close ends the connection.
func (m *Monitor) Close() error { return m.socket.Disconnect() }

// A command is a QMP request.
type command struct {
	Name      string   `json:"execute"`
	Arguments any      `json:"arguments,omitempty"` // a struct, or nil
	file      *os.File // if not nil, it is sent along
}

// run executes a command, and decodes what it returns into result, unless that is nil.
// A reply has to be under 64 KiB.
func (m *Monitor) run(ctx context.Context, c command, result any) error {
	request, err := json.Marshal(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, monitorTimeout)
	defer cancel()
	var reply struct{ Return json.RawMessage }
	done := make(chan error, 1)
	go func() {
		raw, err := m.exchange(request, c.file)
		if err == nil {
			err = json.Unmarshal(raw, &reply)
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil && result != nil {
		err = json.Unmarshal(reply.Return, result)
	}
	if err != nil {
		return fmt.Errorf("QEMU's %s: %w", c.Name, err)
	}
	return nil
}

func (m *Monitor) exchange(request []byte, file *os.File) ([]byte, error) {
	if !m.ready {
		if err := m.socket.Connect(); err != nil {
			return nil, err
		}
		m.ready = true
	}
	raw, err := m.socket.RunWithFile(request, file)
	return bytes.Clone(raw), err // the next event overwrites raw
}
