package verifier

import (
	"slices"

	"github.com/powercut/powercut/specs"
)

// Syncs returns the times at which an operation returned that promises everything.
func (o *Oracle) Syncs() []int { return slices.Clip(o.syncTimes) }

// BlameFlush is for a file system whose sync is known to send no flush, as source says. If a state at the moment
// cut lacks a write from the moment lost, which a sync in between should have flushed, any damage can come of that
// one cause, and becomes one finding. No damage excuses a kernel that oopses or hangs, so those findings stay.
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
