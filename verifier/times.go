package verifier

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// Under the rule FsyncKeepsMtime, a file's modification time is compared with those that the recording saw.
// They come from the file system itself, so they have its granularity, whichever clock it has read.

// An mtime is the modification times that a file may show for a while. The zero mtime allows any.
type mtime struct {
	known bool
	value tree.Time
	// set says that utimes gave the value. A time from the clock may also be later, since a file can be stamped
	// where the recording does not see it: by writeback, or by the recovery.
	set bool
}

func (m mtime) allows(t tree.Time) bool {
	return !m.known || t == m.value || !m.set && t.Compare(m.value) > 0
}

func earlier(a, b tree.Time) tree.Time {
	if a.Compare(b) < 0 {
		return a
	}
	return b
}

// recordStamps adds the times that the operation at time t left its files with.
func (o *Oracle) recordStamps(t int, step *validfinder.Step) {
	if step.Stamping == validfinder.StampsAnyFile {
		o.unseenStamps = append(o.unseenStamps, t)
	}
	for i, id := range step.Opened() {
		switch n := o.inodes[id]; {
		case n == nil || i >= len(step.Stamps) || step.Stamps[i] == (validfinder.Stamp{}):
		case step.Errno != 0:
			n.mayStamp(t, step.Stamps[i])
		default:
			n.stamp(t, step.Stamps[i], step.Stamping)
		}
	}
}

// mayStamp is stamp for an operation that has failed. No time is promised for that, so the one before it stays right.
func (n *inodeHistory) mayStamp(t int, s validfinder.Stamp) {
	if old := n.mtimes.at(t); old.known && old.value != s.Modified {
		n.mtimes.set(t, mtime{known: true, value: earlier(old.value, earlier(n.ctime, s.Changed))})
	}
	n.ctime = s.Changed
}

func (n *inodeHistory) stamp(t int, s validfinder.Stamp, how validfinder.Stamping) {
	old := n.mtimes.at(t)
	if old.known {
		// On its way, the operation may have stamped the file with any time since the last ctime.
		n.mtimes.set(t, mtime{known: true, value: earlier(n.ctime, s.Changed)})
	}
	n.ctime = s.Changed
	stays := old.set && old.value == s.Modified && how != validfinder.StampsLater
	if how == validfinder.SetsStamp || stays {
		n.mtimes.set(t, mtime{known: true, value: s.Modified, set: true})
		return
	}
	// The clock is behind an mtime that was once set to the future.
	n.mtimes.set(t, mtime{known: true, value: earlier(s.Modified, s.Changed)})
}

// judgeTimes reports each file whose modification time breaks the promise of an fsync or a sync.
func (j *judgement) judgeTimes() {
	rule, ok := j.rules[specs.FsyncKeepsMtime]
	if !ok {
		return
	}
	for _, n := range j.order {
		if len(n.mtimes) > 0 && !j.mayHaveUnseenStamp(n) && j.exemption(n) < exemptsContents && !j.inDoubt(n) {
			j.judgeTime(n, j.seen[n], rule)
		}
	}
}

// mayHaveUnseenStamp says whether an operation that may change any file has started since n was first seen.
func (j *judgement) mayHaveUnseenStamp(n *inodeHistory) bool {
	next, _ := slices.BinarySearch(j.unseenStamps, n.mtimes[0].since)
	return next < len(j.unseenStamps) && j.unseenStamps[next] <= j.Started
}

func (j *judgement) judgeTime(n *inodeHistory, got *foundInode, rule specs.Promise) {
	held := j.heldOnDisk(n, n.mtimes.lastHeld(j.Started, func(m mtime) bool { return m.allows(got.Modified) }))
	p, wrong := broken(held, j.Done, j.syncs, n.attributePromises)
	if !wrong {
		return
	}
	want := n.mtimes.at(p.floor)
	expected := "mtime " + want.value.String()
	if !want.set {
		expected += " or later"
	}
	f := p.under(rule).finding(AttributeTooOld, got.path, expected, "mtime "+got.Modified.String())
	f.Subject = "the modification time"
	j.report(f, j.about(n, got.path, j.mtimeClaim(n, p)))
}

// mtimeClaim is nil unless the file has a name at the cut, and still the time that was promised.
// A reproducer can then read that time just before the cut.
func (j *judgement) mtimeClaim(n *inodeHistory, p promise) *Claim {
	named := slices.IndexFunc(n.links, func(l *link) bool { return l.removed > j.Started && l.places.at(j.Started) != nil })
	if named < 0 || len(n.mtimes.upTo(j.Started)) > len(n.mtimes.upTo(p.floor)) {
		return nil
	}
	want := n.mtimes.at(p.floor)
	return &Claim{
		Aspect: OfMtime, Key: j.pathAt(n.links[named].places.at(j.Started), j.Started), OrLater: !want.set,
		Values: []string{fmt.Sprint(uint64(want.value.Seconds*1e9 + want.value.Nanoseconds))},
	}
}
