// Package campaign runs workloads for as long as a user likes, and keeps what comes of
// them in a folder: counters, coverage, a corpus, and findings grouped by their cause.
//
// Each outcome is one transaction, so a campaign that is killed resumes with all that it had taken in.
package campaign

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/internal/work"
	"github.com/powercut/powercut/specs"
)

// The bounds on what a campaign keeps.
const (
	maxCorpus   = 5000
	maxGroups   = 2000
	maxTroubles = 20
	maxSamples  = 2000
)

// Campaign is a folder, open for running. Its fields mirror the database, and only Run's own goroutine uses them.
type Campaign struct {
	dir  string
	lock *os.File
	db   *sql.DB

	subject  Subject
	known    Known
	counters map[counter]float64
	saved    map[counter]float64
	done     map[int64]bool
	failed   map[int64]work.Trouble
	seeds    map[digest.Digest]bool
	points   map[coverage.Point]bool
	corpus   []Entry
	groups   []Group
	suspects []suspect
	// began is when the campaign would have started, had it run without a break.
	began time.Time
}

// Open starts a campaign in dir, or resumes the one that is there. With no dir, it keeps nothing and does no triage.
func Open(dir string, subject Subject, known Known) (_ *Campaign, err error) {
	c := &Campaign{dir: dir, known: known, done: map[int64]bool{}, failed: map[int64]work.Trouble{}, seeds: map[digest.Digest]bool{},
		points: map[coverage.Point]bool{}}
	defer func() {
		if err != nil {
			err = errors.Join(explain(dir, err), c.Close())
		}
	}()
	if dir != "" {
		if c.lock, err = claim(dir); err != nil {
			return nil, err
		}
	}
	var version int
	if c.db, version, err = openDB(dir, "_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"); err != nil {
		return nil, errors.Join(err, checkSpace(dir))
	}
	return c, transact(c.db, func(t *transaction) {
		if version == 0 {
			t.exec(schema)
			t.exec(fmt.Sprint("PRAGMA user_version = ", formatVersion))
		}
		c.load(t)
		// A start that got nowhere, as with a mistyped option, does not bind the folder.
		if c.counters[cursor] == 0 && len(c.done) == 0 {
			t.exec("DELETE FROM subject")
			t.exec("INSERT INTO subject VALUES (?)", asJSON[Subject]{&subject})
		}
		c.subject = t.subject()
		t.fail(c.subject.refusal(dir, subject))
		if dir != "" {
			c.sweep(t)
		}
	})
}

func (c *Campaign) load(t *transaction) {
	c.counters, c.corpus, c.groups, c.suspects = t.counters(), t.corpus(), t.groups(), t.suspects()
	c.saved = maps.Clone(c.counters)
	var n int64
	t.each("SELECT number FROM done", func() { c.done[n] = true }, &n)
	var trouble work.Trouble
	t.each("SELECT number, trouble FROM failed", func() { c.failed[n] = trouble }, &n, &trouble)
	var seed digest.Digest
	t.each("SELECT digest FROM seeds", func() { c.seeds[seed] = true }, &seed)
	t.each("SELECT point FROM points", func() { c.points[coverage.Point(n)] = true }, &n)
	for i := range c.groups {
		if g := &c.groups[i]; g.Known != c.known.covers(*g) {
			g.Known = !g.Known
			t.saveGroup(*g)
		}
	}
}

// Close lets another process have the folder.
func (c *Campaign) Close() (err error) {
	if c.db != nil {
		err = c.db.Close()
	}
	if c.lock != nil {
		err = errors.Join(err, os.RemoveAll(c.Incoming()), c.lock.Close())
	}
	return err
}

// Incoming is the folder in which an executor is to keep the findings of triage.
func (c *Campaign) Incoming() string { return filepath.Join(c.dir, incomingDir) }

// change is one transaction, which also brings the clock and the counters up to date. After an error the campaign is of no more use.
func (c *Campaign) change(use func(*transaction)) error {
	return explain(c.dir, transact(c.db, func(t *transaction) {
		c.counters[seconds] = time.Since(c.began).Seconds()
		use(t)
		for name, value := range c.counters {
			if c.saved[name] != value {
				c.saved[name] = value
				t.exec("REPLACE INTO counters VALUES (?, ?)", name, value)
			}
		}
	}))
}

// finish marks a workload as done.
func (c *Campaign) finish(t *transaction, number int64) {
	next := int64(c.counters[cursor])
	if c.done[number] = true; number != next {
		t.exec("INSERT INTO done VALUES (?)", number)
		return
	}
	for ; c.done[next]; next++ {
		delete(c.done, next)
	}
	if c.counters[cursor] = float64(next); next > number+1 {
		t.exec("DELETE FROM done WHERE number < ?", next)
	}
}

// takeIn records the outcome of a workload.
func (c *Campaign) takeIn(t *transaction, p Plan, o work.Outcome) {
	if before, again := c.failed[p.Number]; again {
		c.counters[counterOf(before)]--
		delete(c.failed, p.Number)
		t.exec("DELETE FROM failed WHERE number = ?", p.Number)
	} else {
		c.finish(t, p.Number)
	}
	switch broken := o.Trouble == work.Failed || o.Trouble == work.SetAside; {
	case broken && p.Job.Task == work.Run:
		t.exec("INSERT INTO failed VALUES (?, ?)", p.Number, o.Trouble)
	case !broken && p.Seed:
		c.seeds[digest.FromString(p.Job.Text)] = true
		t.exec("REPLACE INTO seeds VALUES (?)", digest.FromString(p.Job.Text))
	}
	if points := c.cover(t, o); (points > 0 || p.Seed) && o.Operations != nil && p.Job.Task == work.Screen {
		c.addToCorpus(t, Entry{Input: o.Input, Points: points, Time: c.counters[seconds]})
	}
	if c.noteTrouble(t, o); o.Trouble == "" {
		c.count(t, o)
	}
	symptoms := o.Symptoms()
	if slices.ContainsFunc(symptoms, func(s work.Symptom) bool { return s.Level != specs.Advisory }) {
		c.counters[alarms]++
	}
	if len(symptoms) > 0 && c.dir != "" {
		c.suspect(t, o)
	}
}

func (c *Campaign) count(t *transaction, o work.Outcome) {
	v := o.Verdict
	c.counters[workloads]++
	c.counters[recoveries] += float64(v.Recoveries)
	c.counters[needed] += float64(o.Needed)
	c.counters[resumed] += float64(o.Resumed)
	if v.Exhaustive {
		c.counters[exhaustive]++
	}
	if v.States > 0 {
		c.counters[decided] += v.Decided / v.States
	}
	if len(v.Disagreements) > 0 {
		c.noteTrouble(t, work.Outcome{Trouble: work.Failed, Error: "the audit disagrees: " + v.Disagreements[0]})
	}
	const rowsAtOnce = 1000
	for ops := range slices.Chunk(o.Operations, rowsAtOnce) {
		var args []any
		for _, op := range ops {
			args = append(args, op.Name, op.Succeeded)
		}
		t.exec("INSERT INTO operations VALUES (?, 1, ?)"+strings.Repeat(", (?, 1, ?)", len(ops)-1)+
			" ON CONFLICT DO UPDATE SET tried = tried + 1, succeeded = succeeded + excluded.succeeded", args...)
	}
}

func counterOf(trouble work.Trouble) counter {
	switch trouble {
	case work.Failed:
		return failures
	case work.SetAside:
		return setAside
	}
	return refusals
}

func (c *Campaign) noteTrouble(t *transaction, o work.Outcome) {
	if o.Trouble == "" {
		return
	}
	c.counters[counterOf(o.Trouble)]++
	t.exec("INSERT INTO troubles (trouble, message) VALUES (?, ?)", o.Trouble, fmt.Sprintf("%.1000s", o.Error))
	t.exec("DELETE FROM troubles WHERE id IN (SELECT id FROM troubles WHERE trouble = ? ORDER BY id DESC LIMIT -1 OFFSET ?)", o.Trouble, maxTroubles)
}

// cover returns how many of an outcome's points are new.
func (c *Campaign) cover(t *transaction, o work.Outcome) (points int) {
	if o.Signal != "" && o.Signal != c.subject.Signal {
		c.subject.Signal = o.Signal
		t.exec("UPDATE subject SET json = ?", asJSON[Subject]{&c.subject})
	}
	for _, hit := range o.Hits {
		if !c.points[hit.Point] {
			c.points[hit.Point], c.counters[lastNews] = true, c.counters[seconds]
			points++
			t.exec("INSERT INTO points VALUES (?, ?)", int64(hit.Point), hit.Function)
		}
	}
	return points
}

// addToCorpus makes room, if need be, by dropping the entry that covered least.
func (c *Campaign) addToCorpus(t *transaction, e Entry) {
	if slices.ContainsFunc(c.corpus, func(other Entry) bool { return other.Input == e.Input }) {
		return
	}
	if len(c.corpus) == maxCorpus {
		least := slices.Index(c.corpus, slices.MinFunc(c.corpus, func(a, b Entry) int { return a.Points - b.Points }))
		t.exec("DELETE FROM corpus WHERE id = ?", c.corpus[least].ID)
		c.corpus = slices.Delete(c.corpus, least, least+1)
	}
	e.ID = t.exec("INSERT INTO corpus (mkfs, mount, base, text, points, time) VALUES (?, ?, ?, ?, ?, ?)", e.Variant.Mkfs, e.Variant.Mount, e.Base, e.Text, e.Points, e.Time)
	c.corpus = append(c.corpus, e)
}

// sample adds a point to the plots. When there are too many, it thins out those that lie closest.
func (c *Campaign) sample(t *transaction) {
	t.exec("REPLACE INTO samples VALUES (?, ?, ?, ?)", c.counters[seconds], int64(c.counters[workloads]), int64(c.counters[recoveries]), len(c.points))
	t.exec(`DELETE FROM samples WHERE (SELECT count(*) FROM samples) > ?1 AND time IN (
		SELECT min(time) FROM samples GROUP BY CAST(time * ?1 / 2 / ?2 AS INTEGER) HAVING count(*) > 1)`, maxSamples, c.counters[seconds])
}
