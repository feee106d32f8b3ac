package screen

import (
	"context"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
)

// Rejudge takes the states of some suspects through all steps of a recovery, and confirms what they show.
func Rejudge(ctx context.Context, guests *driver.Guests, subject explore.Subject, effort explore.Effort,
	suspects []explore.Finding) (explore.Exploration, error) {
	x, err := explore.Pick(ctx, guests, subject, effort, func(p *explore.Picker) error {
		recoveries := map[[32]byte]*explore.Recovery{}
		for _, f := range suspects {
			key := f.State.Key()
			if recoveries[key] == nil {
				r, _, err := p.Recover(ctx, *f.State, true)
				if err != nil {
					return err
				}
				recoveries[key] = r
			}
			if p.Judge(recoveries[key], *f.State); p.Stopped() {
				break
			}
		}
		return nil
	})
	if err != nil {
		return x, err
	}
	return explore.Confirm(ctx, guests, subject, effort, x)
}
