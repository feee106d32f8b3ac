package campaign

import (
	"math/bits"
	"os"
	"path/filepath"
	"slices"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
)

// maxSuspects is how many of one title wait for triage, and how many are kept that it could not show again.
const maxSuspects = 4

// addSuspects counts each finding of an outcome for the group that explains it, and queues the first other one for
// triage. The rest are likely effects of that one. If they are not, the fuzzer meets them again,
// and a Run has kept them.
func (c *Campaign) addSuspects(t *transaction, p Plan, o work.Outcome) {
	counted, queued := map[int]bool{}, false
	for n, cause := range o.Causes() {
		s, f := suspect{Input: o.Input, alarm: alarm{Cause: cause}}, o.Verdict.Findings[n]
		screened := p.Job.Task == work.Screen && f.Dir != ""
		i := c.explanation(cause)
		switch {
		case i >= 0 && !counted[i]:
			counted[i], s.counted = true, true
			c.groups[i].Count++
			t.saveGroup(c.groups[i])
			// A long workload has the ingredients of many bugs, so some are minimised after all:
			// the user's own, and the 4th, the 16th and so on.
			if p.Seed || powerOfFour(c.groups[i].Count) {
				c.enqueue(t, s)
			}
		case i >= 0 || queued && !screened:
		case !c.hasRoom(s):
			c.counters[unsorted]++
		default:
			if f.Dir != "" && work.Stands(f) {
				s.Kept = c.keepSuspect(t, p.Job.Task, wholeExample(f, cause, o.Input))
			}
			queued = true
			c.enqueue(t, s)
		}
		if screened && s.Kept == nil {
			t.obsolete = append(t.obsolete, f.Dir)
		}
	}
}

func powerOfFour(n int64) bool {
	return bits.OnesCount64(uint64(n)) == 1 && bits.TrailingZeros64(uint64(n))%2 == 0
}

func wholeExample(f report.Finding, cause work.Cause, in work.Input) Example {
	e := newExample(f, cause, in)
	e.Whole, e.Rate = true, work.Rate{Shown: 1, Recordings: 1}
	return e
}

// keepSuspect gives a finding its place in suspects/. The folder that a Run has made is the user's, so that is copied.
func (c *Campaign) keepSuspect(t *transaction, task work.Task, e Example) *Example {
	if task == work.Run {
		dir, err := report.NewFolder(c.Incoming(), "copy")
		if err == nil {
			err = os.CopyFS(dir, os.DirFS(e.Dir))
		}
		t.fail(err)
		e.Dir = dir
	}
	e.Dir = c.move(t, e.Dir, filepath.Join(suspectsDir, string(e.Kind)))
	return &e
}

// explanation returns the index of the first group that explains a cause, or -1.
func (c *Campaign) explanation(cause work.Cause) int {
	return slices.IndexFunc(c.groups, func(g Group) bool {
		return !g.Withdrawn && slices.ContainsFunc(g.Causes, func(known work.Cause) bool {
			return known.Explains(cause)
		})
	})
}

// grouped returns the causes that explain findings.
func (c *Campaign) grouped() (causes []work.Cause) {
	for _, g := range c.groups {
		if !g.Withdrawn {
			causes = append(causes, g.Causes...)
		}
	}
	return causes
}

// crowded returns the titles of which no more can wait for triage.
func (c *Campaign) crowded() (titles []string) {
	for _, s := range c.suspects {
		if !s.unreproduced && !slices.Contains(titles, s.Title) && !c.hasRoom(s) {
			titles = append(titles, s.Title)
		}
	}
	return titles
}

func (c *Campaign) hasRoom(s suspect) bool {
	alike := 0
	for _, other := range c.suspects {
		if other.Title == s.Title && other.unreproduced == s.unreproduced {
			alike++
		}
	}
	return alike < maxSuspects && len(c.groups) < maxGroups
}

// enqueue does nothing if there is no room.
func (c *Campaign) enqueue(t *transaction, s suspect) {
	if c.hasRoom(s) {
		c.insert(t, s)
	}
}

func (c *Campaign) insert(t *transaction, s suspect) {
	s.id = t.exec("INSERT INTO suspects (mkfs, mount, base, text, cause, counted, unreproduced)"+
		" VALUES (?, ?, ?, ?, ?, ?, ?)",
		s.Variant.Mkfs, s.Variant.Mount, s.Base, s.Text, asJSON[alarm]{&s.alarm}, s.counted, s.unreproduced)
	c.suspects = append(c.suspects, s)
}

func (c *Campaign) dequeue(t *transaction, s suspect) {
	t.exec("DELETE FROM suspects WHERE id = ?", s.id)
	c.suspects = slices.DeleteFunc(c.suspects, func(other suspect) bool { return other.id == s.id })
}

// nextSuspect returns the waiting suspect with the shortest workload whose title is not under triage.
// With onlyNew, it leaves out the titles that triage has been through before.
func (c *Campaign) nextSuspect(busy map[string]bool, onlyNew bool) (best suspect, ok bool) {
	grouped := c.grouped()
	for _, s := range c.suspects {
		if s.unreproduced || s.stuck || busy[s.Title] || ok && len(s.Base+s.Text) >= len(best.Base+best.Text) {
			continue
		}
		gone := func(other suspect) bool { return other.unreproduced && other.Title == s.Title }
		titled := func(known work.Cause) bool { return known.Title == s.Title }
		tried := slices.ContainsFunc(c.suspects, gone) || slices.ContainsFunc(grouped, titled)
		if !onlyNew || !tried {
			best, ok = s, true
		}
	}
	return best, ok
}

// finishTriage records the outcome of a suspect's triage. It returns the group if that is new.
func (c *Campaign) finishTriage(t *transaction, s suspect, o work.Outcome) *Group {
	at := slices.IndexFunc(c.suspects, func(other suspect) bool { return other.id == s.id })
	if o.Trouble != "" {
		c.suspects[at].stuck = true
		return nil
	}
	c.dequeue(t, s)
	var found Example
	switch {
	case len(o.Symptoms()) > 0:
		found = minimalExample(o)
		found.Cause = found.Without(s.Ingredients)
		c.removeKept(t, s)
	case s.Kept != nil:
		found = *s.Kept
		found.Dir = filepath.Join(c.dir, found.Dir)
		if s.Unchecked {
			c.addGroup(t, Group{Example: found, Withdrawn: true})
			return nil
		}
		found.Recordings += o.Rate.Recordings
	case !s.counted:
		s.unreproduced = true
		c.counters[lost]++
		c.enqueue(t, s)
		return nil
	default:
		return nil
	}
	if from := c.explanation(s.Cause); s.counted && from >= 0 {
		c.groups[from].Count--
		t.saveGroup(c.groups[from])
	}
	i, isNew := c.group(t, found)
	c.absorb(t, i, s.Title)
	if isNew {
		return &c.groups[i]
	}
	return nil
}

// absorb takes the suspects that the group with the index i explains off the queue, and counts them for it.
// Of the waiting ones it takes only those with the title that has just been through triage, since others may be under
// way. If the group is not minimised, suspects that have a folder stay.
func (c *Campaign) absorb(t *transaction, i int, title string) {
	g := &c.groups[i]
	for _, s := range slices.Clone(c.suspects) {
		idle := s.Title == title || s.unreproduced
		if s.counted || !idle || s.Kept != nil && g.Whole || c.explanation(s.Cause) != i {
			continue
		}
		g.Count++
		c.dequeue(t, s)
		c.removeKept(t, s)
		if s.unreproduced {
			c.counters[lost]--
		}
	}
	t.saveGroup(*g)
}

// removeKept removes the folder of a suspect, once a minimal workload shows the same.
func (c *Campaign) removeKept(t *transaction, s suspect) {
	if s.Kept != nil {
		t.obsolete = append(t.obsolete, filepath.Join(c.dir, s.Kept.Dir))
	}
}
