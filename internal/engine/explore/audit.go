package explore

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// An auditor keeps an even sample of the decided classes, from which to draw states that were never recovered.
type auditor struct {
	random  *rand.Rand
	want    int
	offered int
	classes []decision
}

type decision struct {
	class *statex.Class
	*Recovery
}

const auditedClasses = 1000

func (a *auditor) offer(class *statex.Class, r *Recovery) {
	if a.want == 0 || r.Hung {
		return
	}
	if a.offered++; len(a.classes) < auditedClasses {
		a.classes = append(a.classes, decision{class, r})
	} else if i := a.random.IntN(a.offered); i < auditedClasses {
		a.classes[i] = decision{class, r}
	}
}

// A skipped is a state that was decided by another's recovery.
type skipped struct {
	state statex.State
	by    *Recovery
}

// draw returns up to want distinct skipped states, taking from each class in turn.
func (a *auditor) draw() []skipped {
	const rounds = 20 // with nothing new, after which the classes count as used up
	seen := map[[sha256.Size]byte]bool{}
	for _, d := range a.classes {
		seen[d.state.Key()] = true
	}
	a.random.Shuffle(len(a.classes), func(i, j int) { a.classes[i], a.classes[j] = a.classes[j], a.classes[i] })
	var drawn []skipped
	for idle := 0; idle < rounds && len(drawn) < a.want; idle++ {
		for _, d := range a.classes {
			if state := d.class.Sample(a.random); len(drawn) < a.want && !seen[state.Key()] {
				seen[state.Key()], idle = true, 0
				drawn = append(drawn, skipped{state, d.Recovery})
			}
		}
	}
	return drawn
}

// audit recovers skipped states in full, and notes each whose outcome is not the one that it was given.
func (x *explorer) audit(ctx context.Context) error {
	drawn := x.auditor.draw()
	notes := make([]string, len(drawn))
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(max(x.effort.Workers, 1))
	for i, s := range drawn {
		running.Go(func() error {
			plan, _ := x.subject.plan(s.by.inspectedAt, nil)
			outcome, _, err := x.guests.Recover(ctx, s.state, plan)
			if err != nil {
				return err
			}
			given, err := s.by.summary(s.state)
			if err != nil {
				return err
			}
			actual, err := (&Recovery{Outcome: outcome, state: s.state}).summary(s.state)
			if !slices.Equal(given, actual) {
				notes[i] = fmt.Sprintf("the state at log position %d that lacks %v was given %q, and recovers to %q",
					s.state.Position(), s.state.Lost(), given, actual)
			}
			return err
		})
	}
	err := running.Wait()
	x.Audited, x.Disagreements = len(drawn), slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return err
}

// summary lists all that a verdict on state depends on: each tree, and each finding about structure.
func (r *Recovery) summary(state statex.State) ([]string, error) {
	views, err := r.ViewsOf(state)
	var parts []string
	for _, view := range views {
		part := view.Digest().Encoded()[:16]
		for name, id := range view.Names() {
			if reserved := view.Inodes[id].Reserved; len(reserved) > 0 {
				part += fmt.Sprint(" ", name, reserved)
			}
			// A time that the recovery itself has given differs from run to run.
			if n := view.Inodes[id]; n.Type == tree.File && n.Modified.Seconds < int64(driver.RecoveryClock) {
				part += fmt.Sprint(" ", n.Modified.Seconds, ".", n.Modified.Nanoseconds)
			}
		}
		parts = append(parts, part)
	}
	for _, f := range r.Findings {
		if f.Code != verifier.GuestHung || r.Hung {
			parts = append(parts, f.Title())
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts), err
}
