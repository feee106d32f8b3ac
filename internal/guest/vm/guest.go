package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/qemuhook"
)

// Guest is a running kernel whose agent awaits a request. One goroutine at a time may use it.
type Guest struct {
	// Export is the disk protocol.Exported.
	Export *qemuhook.Export

	*process
	wire    *protocol.Wire
	timeout time.Duration
	served  chan error
	log     []string

	hits      []coverage.Hit
	overflows int
}

// start runs QEMU with a memory backend and any further arguments.
func start(config Config, ram string, state *os.File, more ...string) (*Guest, error) {
	args := append(config.args(), "-object", fmt.Sprintf("%s,id=ram,size=%dM", ram, memoryMiB))
	p, err := startProcess(append(args, more...), state, config.console)
	if err != nil {
		return nil, err
	}
	g := &Guest{Export: qemuhook.NewExport(config.DiskSize), process: p, wire: protocol.NewWire(p.agent),
		timeout: config.Timeout, served: make(chan error, 1)}
	go func() {
		// If the export fails, whoever waits for the guest finds out.
		g.served <- g.Export.Serve(p.export)
	}()
	return g, nil
}

// Close ends the guest.
func (g *Guest) Close() { g.kill() }

// Monitor returns the guest's QMP connection.
func (g *Guest) Monitor() *qemuhook.Monitor { return g.monitor }

// Explain takes an error of the monitor. It returns an ErrLost if QEMU has ended, and otherwise the same error.
func (g *Guest) Explain(ctx context.Context, err error) error {
	if g.awaitExit(ctx) {
		return g.lost(ctx, err)
	}
	return err
}

// KernelLog returns what the kernel has logged since the last call.
func (g *Guest) KernelLog() []string {
	lines := g.log
	g.log = nil
	return lines
}

// Call has the agent answer a request. If the kernel panics or hangs, the error is a
// *protocol.Stopped, and KernelLog has the end of its console. After any error, call only Close.
func (g *Guest) Call(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	defer context.AfterFunc(ctx, func() { g.agent.Close() })()
	stop := g.watch(ctx, g.timeout+protocol.Allowance(request))
	reply, err := g.wire.Call(request)
	if stop() && err == nil {
		err = os.ErrDeadlineExceeded // the port is past its deadline, though the reply just made it
	}
	if failure := g.exportFailure(err == nil); failure != nil {
		return protocol.Reply{}, failure
	}
	if err != nil {
		return reply, g.diagnose(ctx, request.Action(), err)
	}
	g.log = append(g.log, reply.Log...)
	g.hits = append(g.hits, reply.Hits...)
	if reply.Overflow {
		g.overflows++
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
