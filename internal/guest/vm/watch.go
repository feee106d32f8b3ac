package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/powercut/powercut/internal/guest/protocol"
)

// watch breaks off the call under way once the disks have been all but idle for the timeout, or
// after many timeouts whatever they do. stop ends the watch, and says whether it did.
func (g *Guest) watch(ctx context.Context, timeout time.Duration) (stop func() (hung bool)) {
	const pollsPerTimeout, mostTimeouts = 5, 20
	// A kernel that is stuck still writes back a block now and then.
	const busy = 100
	done, verdict := make(chan struct{}), make(chan bool, 1)
	timer := time.AfterFunc(timeout/pollsPerTimeout, func() {
		last, idle := int64(-busy), 0
		for range pollsPerTimeout * mostTimeouts {
			if requests := g.diskRequests(ctx); requests-last >= busy {
				last, idle = requests, 0
			} else if idle++; idle == pollsPerTimeout {
				break
			}
			select {
			case <-done:
				verdict <- false
				return
			case <-time.After(timeout / pollsPerTimeout):
			}
		}
		verdict <- g.agent.SetDeadline(time.Now()) == nil
	})
	return func() bool {
		close(done)
		return !timer.Stop() && <-verdict
	}
}

// diskRequests counts the guest's reads and writes so far. A QEMU that does not answer has none.
func (g *Guest) diskRequests(ctx context.Context) (requests int64) {
	var disks []struct {
		Stats struct {
			Reads  int64 `json:"rd_operations"`
			Writes int64 `json:"wr_operations"`
		}
	}
	if raw, err := g.monitor.Run(ctx, "query-blockstats", nil, nil); err != nil || json.Unmarshal(raw, &disks) != nil {
		return 0
	}
	for _, disk := range disks {
		requests += disk.Stats.Reads + disk.Stats.Writes
	}
	return requests
}

// diagnose tells a kernel that stopped from a failure of the agent, of QEMU or of the host.
func (g *Guest) diagnose(ctx context.Context, during protocol.Action, cause error) error {
	hung := errors.Is(cause, os.ErrDeadlineExceeded)
	if hung {
		status, err := g.query(ctx, "query-status")
		if err != nil {
			return g.lost(ctx, err)
		}
		if status != "running" {
			g.kill()
			if err := <-g.served; err != nil && !errors.Is(err, net.ErrClosed) {
				return fmt.Errorf("serving a disk to the guest: %w", err)
			}
			return fmt.Errorf("QEMU stopped the guest (%s), most likely because the disk that holds the cache is full", status)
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
	console := consoleLines(g.console.String())
	if fault := ownFault.FindString(strings.Join(console, "\n")); fault != "" {
		return fmt.Errorf("in the guest, during %s: %s", during, fault)
	}
	g.log = append(g.log, console...)
	return &protocol.Stopped{Hung: hung, During: during}
}
