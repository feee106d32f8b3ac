package campaign

import (
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/work"
)

// maxSuspects is how many of one title wait for triage, and how many are kept that it could not show again.
const maxSuspects = 4

// suspect counts each finding of an outcome for the group that explains it, and has the first other one triaged.
// The rest are likely effects of that one. If they are not, a fuzzer meets them again, and a Run has kept them.
func (c *Campaign) suspect(t *transaction, o work.Outcome) {
	counted, queued := map[int]bool{}, false
	for _, symptom := range o.Symptoms() {
		s := suspect{Input: o.Input, cause: Cause{symptom, ingredientsOf(o)}}
		i := c.explanation(s.cause)
		if i < 0 && !queued {
			queued = c.enqueue(t, s)
		}
		if i < 0 || counted[i] {
			continue
		}
		counted[i], s.counted = true, true
		c.groups[i].Count++
		t.saveGroup(c.groups[i])
		// A long workload has the ingredients of many bugs, so the 4th, the 16th and so on are minimised after all.
		if n := uint64(c.groups[i].Count); bits.OnesCount64(n) == 1 && bits.TrailingZeros64(n)%2 == 0 {
			c.enqueue(t, s)
		}
	}
}

// explanation returns the index of the first group that explains a cause, or -1.
func (c *Campaign) explanation(cause Cause) int {
	return slices.IndexFunc(c.groups, func(g Group) bool {
		return slices.ContainsFunc(g.Causes, func(known Cause) bool { return known.explains(cause) })
	})
}

// enqueue says whether there was room.
func (c *Campaign) enqueue(t *transaction, s suspect) bool {
	alike := 0
	for _, other := range c.suspects {
		if other.cause.Title == s.cause.Title && other.unreproduced == s.unreproduced {
			alike++
		}
	}
	switch {
	case alike < maxSuspects:
		s.id = t.exec("INSERT INTO suspects (mkfs, mount, base, text, cause, counted, unreproduced) VALUES (?, ?, ?, ?, ?, ?, ?)",
			s.Variant.Mkfs, s.Variant.Mount, s.Base, s.Text, asJSON[Cause]{&s.cause}, s.counted, s.unreproduced)
		c.suspects = append(c.suspects, s)
	case !s.counted && !s.unreproduced:
		c.counters[unsorted]++
	}
	return alike < maxSuspects
}

func (c *Campaign) dequeue(t *transaction, s suspect) {
	t.exec("DELETE FROM suspects WHERE id = ?", s.id)
	c.suspects = slices.DeleteFunc(c.suspects, func(other suspect) bool { return other.id == s.id })
}

// nextSuspect returns the shortest that waits, of a title that is not busy. With onlyNew, its title must be one that no group has.
func (c *Campaign) nextSuspect(busy map[string]bool, onlyNew bool) (best suspect, ok bool) {
	for _, s := range c.suspects {
		if s.unreproduced || s.stuck || busy[s.cause.Title] || ok && len(s.Base+s.Text) >= len(best.Base+best.Text) {
			continue
		}
		tried := slices.ContainsFunc(c.suspects, func(other suspect) bool { return other.unreproduced && other.cause.Title == s.cause.Title }) ||
			slices.ContainsFunc(c.groups, func(g Group) bool {
				return slices.ContainsFunc(g.Causes, func(known Cause) bool { return known.Title == s.cause.Title })
			})
		if !onlyNew || !tried {
			best, ok = s, true
		}
	}
	return best, ok
}

// settle records the outcome of a suspect's triage. It returns the group if that is new, and the folder that is no longer needed.
func (c *Campaign) settle(t *transaction, s suspect, o work.Outcome) (news *Group, spare string) {
	c.cover(t, o)
	if c.noteTrouble(t, o); o.Trouble != "" {
		if i := slices.IndexFunc(c.suspects, func(other suspect) bool { return other.id == s.id }); i >= 0 {
			c.suspects[i].stuck = true
		}
		return nil, ""
	}
	c.dequeue(t, s)
	if len(o.Symptoms()) == 0 {
		if !s.counted {
			s.unreproduced = true
			c.counters[lost]++
			c.enqueue(t, s)
		}
		return nil, ""
	}
	found := newGroup(o)
	i := slices.IndexFunc(c.groups, func(g Group) bool { return slices.ContainsFunc(g.Causes, found.sameAs) })
	if from := c.explanation(s.cause); s.counted && from >= 0 {
		c.groups[from].Count--
		t.saveGroup(c.groups[from])
	}
	switch {
	case i >= 0:
		spare = c.merge(t, &c.groups[i], found)
	case len(c.groups) == maxGroups:
		c.counters[unsorted]++
		return nil, found.Dir
	default:
		found.ID, found.FirstSeen = len(c.groups)+1, c.counters[seconds]
		c.counters[lastNews] = found.FirstSeen
		c.adopt(t, &found)
		i, c.groups = len(c.groups), append(c.groups, found)
		news = &c.groups[i]
	}
	c.groups[i].Known = c.known.covers(c.groups[i])
	for _, waiting := range slices.Clone(c.suspects) {
		if !waiting.counted && c.explanation(waiting.cause) == i {
			c.groups[i].Count++
			if c.dequeue(t, waiting); waiting.unreproduced {
				c.counters[lost]--
			}
		}
	}
	t.saveGroup(c.groups[i])
	return news, spare
}

func newGroup(o work.Outcome) Group {
	f, cause := o.Verdict.Findings[0], Cause{o.Symptoms()[0], ingredientsOf(o)}
	whole := o.Input.Text
	if o.Input.Base != "" {
		whole = o.Input.Base + "remount\n" + whole
	}
	return Group{Cause: cause, Causes: []Cause{cause}, Count: 1, Path: f.Path, Dir: f.Dir, Reproduced: f.Reproduced, Reruns: f.Reruns, Flaky: f.Flaky,
		Workload: whole, Operations: strings.Count(whole, "\n"), MkfsOpts: o.Input.Variant.Mkfs, MountOpts: o.Input.Variant.Mount}
}

// merge keeps the finding that is graver, or else steadier, or else shorter, and returns the other's folder.
func (c *Campaign) merge(t *transaction, g *Group, found Group) (spare string) {
	g.Count++
	if !slices.ContainsFunc(g.Causes, func(known Cause) bool { return known.explains(found.Cause) }) {
		g.Causes = append(g.Causes, found.Cause)
	}
	handier := g.Flaky && !found.Flaky || g.Flaky == found.Flaky && found.Operations < g.Operations
	if !found.Graver(g.Symptom) && (g.Graver(found.Symptom) || !handier) {
		return found.Dir
	}
	found.ID, found.FirstSeen, found.Count, found.Causes = g.ID, g.FirstSeen, g.Count, g.Causes
	c.adopt(t, &found)
	if found.Dir != g.Dir {
		spare = filepath.Join(c.dir, g.Dir)
	}
	*g = found
	return spare
}

var groupFolder = regexp.MustCompile(`^\d+-[a-z-]+-\d+ops(-flaky)?$`)

// sweep removes the folders that a process left when it was killed around a commit.
func (c *Campaign) sweep(t *transaction) {
	entries, _ := os.ReadDir(filepath.Join(c.dir, findingsDir)) // there may be none yet
	for _, e := range entries {
		name := filepath.Join(findingsDir, e.Name())
		if t.err == nil && groupFolder.MatchString(e.Name()) && !slices.ContainsFunc(c.groups, func(g Group) bool { return g.Dir == name }) {
			t.fail(os.RemoveAll(filepath.Join(c.dir, name)))
		}
	}
}

// adopt moves a group's folder to its place. That comes before the commit, so the database never names a folder that is not there.
func (c *Campaign) adopt(t *transaction, g *Group) {
	name := filepath.Join(findingsDir, fmt.Sprintf("%03d-%s-%dops", g.ID, g.Kind, g.Operations))
	if g.Flaky {
		name += "-flaky"
	}
	to := filepath.Join(c.dir, name)
	t.fail(os.MkdirAll(filepath.Dir(to), 0o777))
	t.fail(os.RemoveAll(to)) // the same group's, at a milder level
	t.fail(os.Rename(g.Dir, to))
	g.Dir = name
}
