package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/verifier"
)

// Guest is a running kernel whose agent awaits a request. One goroutine at a time may use it.
type Guest struct {
	// Export is the disk agent.Exported.
	Export *qemuhook.Export

	*process
	wire    *agent.Wire
	timeout time.Duration
	log     []string
}

// start runs QEMU with a memory backend and any further arguments.
func start(config Config, ram string, state *os.File, more ...string) (*Guest, error) {
	args := append(config.args(), "-object", fmt.Sprintf("%s,id=ram,size=%dM", ram, memoryMiB))
	p, err := startProcess(append(args, more...), state)
	if err != nil {
		return nil, err
	}
	g := &Guest{Export: qemuhook.NewExport(config.DiskSize), process: p, wire: agent.NewWire(p.agent), timeout: config.Timeout}
	go func() {
		// If the export fails, QEMU stops the guest, and whoever waits for it finds out.
		_ = g.Export.Serve(p.export)
		p.export.Close()
	}()
	return g, nil
}

// Close ends the guest.
func (g *Guest) Close() { g.kill() }

// Monitor returns the guest's QMP connection.
func (g *Guest) Monitor() *qemuhook.Monitor { return g.monitor }

// Explain returns an error of the monitor's as it is, or as an ErrLost if QEMU has ended.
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
// *verifier.Stopped, and KernelLog has its last words. After any error, only Close is of use.
func (g *Guest) Call(ctx context.Context, request agent.Request) (agent.Reply, error) {
	var reply agent.Reply
	if err := g.agent.SetDeadline(time.Now().Add(g.timeout)); err != nil {
		return reply, err
	}
	defer context.AfterFunc(ctx, func() { g.agent.Close() })()
	reply, err := g.wire.Call(request)
	if err != nil {
		return reply, g.diagnose(ctx, request.Action, err)
	}
	g.log = append(g.log, reply.Log...)
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

var (
	timestamp = regexp.MustCompile(`(?m)^\[ *\d+\.\d+\] ?`)
	// ownFault matches a console on which the agent, not the kernel, was the first to fail.
	ownFault = regexp.MustCompile(`(?m)` + agent.Failed + `.*|^(panic|fatal error): .*|Out of memory.*|System is deadlocked on memory`)
)

// diagnose tells a kernel that stopped from a failure of the agent, of QEMU or of the host.
func (g *Guest) diagnose(ctx context.Context, during agent.Action, cause error) error {
	hung := errors.Is(cause, os.ErrDeadlineExceeded)
	if hung {
		status, err := g.status(ctx)
		if err != nil {
			return g.lost(ctx, err)
		}
		if status != "running" {
			return fmt.Errorf("QEMU stopped the guest (%s): is the disk that holds the cache full?", status) //nolint:staticcheck // a question
		}
		// The kernel answers with a panic that shows what it was doing.
		if _, err := g.monitor.Run(ctx, "inject-nmi", nil, nil); err != nil {
			return g.lost(ctx, err)
		}
	}
	// With -no-reboot, a guest that resets itself is the only thing that makes QEMU succeed in silence.
	if ended := g.awaitExit(ctx); !hung && (!ended || !g.cmd.ProcessState.Success() || strings.Contains(g.stderr.String(), "terminating on signal")) {
		return g.lost(ctx, cause)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	console := timestamp.ReplaceAllString(strings.ReplaceAll(g.console.String(), "\r", ""), "")
	if fault := ownFault.FindString(console); fault != "" {
		return fmt.Errorf("in the guest, during %s: %s", during, fault)
	}
	g.log = append(g.log, strings.Split(strings.TrimSpace(console), "\n")...)
	return &verifier.Stopped{Hung: hung, During: string(during)}
}

func (g *Guest) status(ctx context.Context) (string, error) { return g.query(ctx, "query-status") }

// query returns the member "status" of a command's result.
func (g *Guest) query(ctx context.Context, command string) (string, error) {
	raw, err := g.monitor.Run(ctx, command, nil, nil)
	if err != nil {
		return "", err
	}
	var result struct{ Status string }
	err = json.Unmarshal(raw, &result)
	return result.Status, err
}
