package pipeline

import (
	"context"
	"fmt"
	"syscall"

	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// Errnos runs w once, with no crash, and gives each operation's error number. It is for measuring generators.
func (s *Session) Errnos(ctx context.Context, w *workload.Workload) (errnos []syscall.Errno, err error) {
	var recording *Recording
	findings, err := s.unlessStalled(ctx, func(ctx context.Context, lend lender) (findings []verifier.Finding, err error) {
		recording, findings, err = s.record(ctx, lend, scriptOf(w))
		return findings, err
	})
	if err != nil {
		return nil, err
	}
	if len(findings) > 0 {
		return nil, fmt.Errorf("with no crash: %s", findings[0].Title)
	}
	for _, result := range recording.results {
		errnos = append(errnos, result.Errno)
	}
	return errnos, nil
}
