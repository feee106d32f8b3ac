package recrash

import (
	"context"
	"maps"

	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/validfinder"
)

// A period is the operations of a part in which one set of mount options, and one set of rules, holds.
type period struct {
	from int // the index of its first operation
	// options is the profile of the mount options. target has the same, but may lack some of its rules.
	options *specs.Profile
	target  *target.Target
	judge   *judge
}

type rules = map[specs.Rule]specs.Promise

// findPeriods starts a period after each operation that changes the options or the rules. What was written under
// other options may be on its way to the disk until a sync, so up to there only the rules of both hold.
func (p *Part) findPeriods() []period {
	periods := []period{{options: p.Target.Profile, target: p.Target}}
	for i, op := range p.Workload.Ops {
		last := periods[len(periods)-1]
		options, held := last.options, last.target.Profile.Promises
		if op.Options != "" && p.Recording.Succeeded(i) {
			options = options.With(op.Options)
			held = common(held, options.Promises)
		}
		if p.history.Steps[i].Promise.Scope == validfinder.Everything {
			held = options.Promises
		}
		if options != last.options || !maps.Equal(held, last.target.Profile.Promises) {
			periods = append(periods, period{from: i + 1, options: options, target: under(last.target, options, held)})
		}
	}
	var before *judge
	for i := range periods {
		periods[i].judge = p.newJudge(periods[i], before)
		before = periods[i].judge
	}
	return periods
}

// common returns the rules that are in both sets, each at the milder of its levels.
func common(a, b rules) rules {
	both := rules{}
	for rule, promise := range a {
		if other, ok := b[rule]; ok && other.Level.Compare(promise.Level) < 0 {
			both[rule] = other
		} else if ok {
			both[rule] = promise
		}
	}
	return both
}

func under(t *target.Target, options *specs.Profile, held rules) *target.Target {
	profile := *options
	profile.Promises = held
	return t.Under(&profile)
}

// checkOptions refuses a part in which a reconfigure has led to options under which a fresh disk fails.
func (p *Part) checkOptions(ctx context.Context, machines *pool.Pool) error {
	for _, later := range p.periods[1:] {
		if err := p.Target.CheckOptions(ctx, machines, later.options); err != nil {
			return atLine(p.whole, p.Workload.Ops[later.from-1], err)
		}
	}
	return nil
}

// subjects returns one for each period. The recording of each ends where the next period, or the next part, starts.
func (p *Part) subjects() (subjects []explore.Subject) {
	for i, period := range p.periods {
		recording := p.Recording
		if i+1 < len(p.periods) {
			recording = upTo(recording, p.periods[i+1].from)
		} else if !p.isLast() {
			recording = upTo(recording, p.End())
		}
		subjects = append(subjects, period.subject(recording))
	}
	return subjects
}

// subjectOf returns the one that recovers and judges the state of a finding.
func (p *Part) subjectOf(f explore.Finding) explore.Subject {
	return p.periodOf(f).subject(f.Recording)
}

// OptionsOf returns the profile of the mount options that are in force at the cut of a finding.
func (p *Part) OptionsOf(f explore.Finding) *specs.Profile {
	if f.State == nil {
		return p.Target.Profile
	}
	return p.periodOf(f).options
}

func (p *Part) periodOf(f explore.Finding) period {
	i := len(p.periods) - 1
	for p.periods[i].from > f.Moment.Done {
		i--
	}
	return p.periods[i]
}

func (period period) subject(r *record.Recording) explore.Subject {
	return explore.Subject{Target: period.target, Recording: r, Judge: period.judge,
		From: min(period.from, len(r.Spans)-1)}
}

// asOne returns one subject for all states of the part. It judges each by the rules of its period,
// but recovers each with the last options.
func (p *Part) asOne() explore.Subject {
	last := p.periods[len(p.periods)-1]
	return explore.Subject{Target: last.target, Recording: p.Recording, Judge: last.judge}
}

// upTo returns a recording as it was when n operations had returned.
func upTo(r *record.Recording, n int) *record.Recording {
	end, short := r.Returned(n), *r
	short.Log, short.Spans = r.Log[:end:end], r.Spans[:n:n]
	return &short
}
