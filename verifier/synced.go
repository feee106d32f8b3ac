package verifier

import (
	"slices"

	"github.com/powercut/powercut/specs"
)

// Syncs returns the times at which an operation returned that promises everything.
func (o *Oracle) Syncs() []int { return slices.Clip(o.syncTimes) }

// BlameFlush is for a file system whose sync is known to send no flush, as source says. It takes the findings of
// a state at the moment cut, whose oldest missing write is from the moment lost. If a sync lies in between, it should
// have flushed that write, and all damage is put down to that: it becomes one finding. An oops or a hang stays.
func (o *Oracle) BlameFlush(findings []Finding, source string, lost, cut Moment) []Finding {
	isDamage := func(f Finding) bool { return !f.KernelFailed() }
	damage := slices.IndexFunc(findings, isDamage)
	sync := slices.IndexFunc(o.syncTimes, func(t int) bool { return lost.Done < t && t <= cut.Done })
	if damage < 0 || sync < 0 {
		return findings
	}
	f := findings[damage]
	f.Words = append([]string{f.Title()}, f.Words...)
	f.Symptom = Symptom{Level: specs.Bug, Code: UnflushedSync}
	f.PromisedAt, f.Source = o.syncTimes[sync], source
	return append([]Finding{f}, slices.DeleteFunc(slices.Clone(findings), isDamage)...)
}
