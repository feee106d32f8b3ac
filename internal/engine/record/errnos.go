package record

import (
	"context"
	"fmt"
	"syscall"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/workload"
)

// Errnos runs a workload with no crash, and returns how each operation ended.
func Errnos(ctx context.Context, p *pool.Pool, t *target.Target,
	w *workload.Workload) (errnos []syscall.Errno, err error) {
	recording, findings, err := Record(ctx, driver.ForSetUp(p), t, Workload(w))
	if err != nil {
		return nil, err
	}
	if len(findings) > 0 {
		return nil, fmt.Errorf("with no crash: %s", findings[0].Title())
	}
	for _, span := range recording.Spans {
		errnos = append(errnos, span.Errno)
	}
	return errnos, nil
}
