package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/baseimage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// The sessions that these methods return share the guests of s, and are of no use once s is closed. They are not closed themselves.

// Effort is how hard a workload is tried.
type Effort struct {
	Budget, Confirm int
	// Seek, if set, ends the exploration at the first finding with this title.
	Seek string
}

// Effort returns that of s.
func (s *Session) Effort() Effort { return Effort{s.config.Budget, s.config.Confirm, s.seek} }

// With returns s with another effort.
func (s *Session) With(e Effort) *Session {
	other := *s
	other.config.Budget, other.config.Confirm, other.seek = e.Budget, e.Confirm, e.Seek
	return &other
}

// Vary returns s with other options of the same spec. Unless s started from the user's image, the caller closes its Base.
func (s *Session) Vary(ctx context.Context, profile *specs.Profile) (*Session, error) {
	other := *s
	if other.config.Profile = profile; s.config.Image == "" {
		other.base = nil
	}
	err := other.settle(ctx)
	if err != nil && other.base != nil && other.base != s.base {
		other.base.Close()
	}
	return &other, err
}

// After returns s with the base image that ops and a clean unmount leave. The caller closes its Base.
func (s *Session) After(ctx context.Context, ops []workload.Op) (*Session, error) {
	// Data depends on its operation's index. These lie past those of any workload.
	const firstIndex = 30_000
	return s.after(ctx, func(g *guest) (err error) {
		for i := 0; err == nil && i < len(ops); i++ {
			_, err = g.do(ctx, firstIndex+i, ops[i], false)
		}
		return err
	})
}

// after is After for any work on the mounted base image.
func (s *Session) after(ctx context.Context, work func(*guest) error) (*Session, error) {
	var base *baseimage.Image
	err := s.with(ctx, func(g *guest) error {
		g.KernelLog()
		g.Load(s.base)
		err := must(g.mount(ctx, agent.Exported, g.profile.MountOptions, baseClock))
		if err == nil {
			err = work(g)
		}
		if err == nil {
			err = must(g.Unmount(ctx))
		}
		findings, err := g.blame(err)
		if len(findings) > 0 {
			return fmt.Errorf("%w: %s", ErrBadBase, findings[0].Title)
		}
		if err != nil {
			return err
		}
		base, err = baseimage.Temporary(s.cache, g.disk(s.base.Size()))
		return err
	})
	if err != nil {
		return nil, err
	}
	// Inodes get random generations, so no other run makes this image, and nothing cached holds for it.
	other := *s
	other.base, other.prefixes, other.config.AlwaysRerun = base, nil, true
	return &other, nil
}

// ErrBadBase says that the file system misbehaved in the operations given to After. Run makes a finding of that.
var ErrBadBase = errors.New("the file system fails while the base image is made")
