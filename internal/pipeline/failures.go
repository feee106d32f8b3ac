package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// mostBoots is how many booted guests have to be free of a failure that restored ones keep showing,
// before restoring is blamed. With fewer, a race in the kernel would too often look the same.
const mostBoots = 3

// A guestSource is what a failureCheck needs of a launcher.
type guestSource interface {
	restores() bool
	generation() int64
	sound(generation int64) bool
	stopRestoring(why string)
}

// A failureCheck finds out whether a hang or an oops is the kernel's own.
// A stall of the host looks like a hang, and a bad saved guest can look like either.
type failureCheck struct {
	source guestSource
	log    logrus.FieldLogger
	// confirmed holds the titles of the reports that a booted guest has shown. They need no second boot.
	confirmed sync.Map
}

// A checkedTrial is the result of a trial that may have been run several times.
type checkedTrial struct {
	// findings are those of the last run.
	findings []verifier.Finding
	// unrepeated are the hangs and oopses of the first run that no booted guest showed. Such a hang
	// is an advisory. An oops from a sound saved guest stays a bug, since no stall can cause it.
	unrepeated []Finding
}

// run runs a trial on any guest. After a hang or an oops it runs it on booted and on restored guests in turn,
// until a booted one fails too, or a restored one does not. If neither happens, there is no finding.
func (c *failureCheck) run(try func(origin) ([]verifier.Finding, error)) (checkedTrial, error) {
	generation := c.source.generation()
	findings, err := try(reused)
	suspects := slices.DeleteFunc(slices.Clone(findings), func(f verifier.Finding) bool {
		_, confirmed := c.confirmed.Load(f.Title)
		return !f.KernelFailed() || confirmed
	})
	if err != nil || len(suspects) == 0 {
		return checkedTrial{findings: findings}, err
	}
	c.log.Warnf("%s; trying again in a freshly booted guest", suspects[0].Title)
	var tally []Finding
	for _, f := range suspects {
		tally = append(tally, Finding{Finding: f})
	}
	again := func(from origin) (showed bool) {
		findings, err = try(from)
		count(tally, findings)
		return slices.ContainsFunc(findings, verifier.Finding.KernelFailed)
	}
	for boots := 1; ; boots++ {
		failed := again(booted)
		c.confirm(findings)
		if err != nil && !errors.As(err, new(InputError)) || !c.source.sound(generation) {
			return checkedTrial{findings: findings}, err
		}
		if failed || !c.source.restores() {
			break
		}
		if boots == mostBoots {
			c.source.stopRestoring("only guests restored from it show \"" + suspects[0].Title +
				"\", so that is no finding; every guest is booted from here on")
			return checkedTrial{findings: findings}, err
		}
		if !again(fresh) {
			break
		}
	}
	return checkedTrial{findings, unrepeated(tally, findings)}, err
}

// confirm notes the reports of a booted guest. A hang's title says too little to stand for another hang.
func (c *failureCheck) confirm(findings []verifier.Finding) {
	for _, f := range findings {
		if f.KernelFailed() && !f.Stalled() {
			c.confirmed.Store(f.Title, true)
		}
	}
}

// count adds one rerun, which gave seen, to each of findings.
func count(findings []Finding, seen []verifier.Finding) {
	for i := range findings {
		findings[i].Reruns++
		if indexOfTitle(seen, findings[i].Finding) >= 0 {
			findings[i].Reproduced++
		}
	}
}

// unrepeated returns the suspects that the last run did not show. Any hang repeats any other.
func unrepeated(suspects []Finding, last []verifier.Finding) (left []Finding) {
	for _, f := range suspects {
		if indexOfTitle(last, f.Finding) >= 0 || f.Stalled() && slices.ContainsFunc(last, verifier.Finding.Stalled) {
			continue
		}
		if f.Stalled() {
			f.Level = specs.Advisory
		}
		left = append(left, f)
	}
	return left
}

// checkFailures runs a trial through the session's failureCheck.
func (s *Session) checkFailures(ctx context.Context, try trial) (checkedTrial, error) {
	return s.failures.run(func(from origin) ([]verifier.Finding, error) {
		return try(ctx, func(ctx context.Context, work func(*guest) error) error { return s.lend(ctx, from, work) })
	})
}

// unlessStalled is checkFailures for a run with no crash in it. A hang that did not
// repeat does not end the work on the workload, and is kept for its result.
func (s *Session) unlessStalled(ctx context.Context, try trial) ([]verifier.Finding, error) {
	checked, err := s.checkFailures(ctx, try)
	findings := checked.findings
	for _, f := range checked.unrepeated {
		if f.Level == specs.Advisory {
			s.stalls.add(f)
		} else {
			findings = append(findings, f.Finding)
		}
	}
	if len(findings) > 0 && errors.As(err, new(InputError)) {
		err = nil // as in blame, an oops comes before a failed operation
	}
	return findings, err
}

// A stallList gathers the advisories of one call of Run or RunProgram. Outside those it is nil, and takes none.
type stallList struct {
	mu       sync.Mutex
	findings []Finding
}

func (l *stallList) add(f Finding) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.findings = append(l.findings, f)
}

// addTo gives a result those whose titles it lacks, once nothing more is added.
func (l *stallList) addTo(result *Result) {
	for _, f := range l.findings {
		switch {
		case slices.ContainsFunc(result.Findings, func(g Finding) bool { return g.Title == f.Title }):
		case len(result.Findings) >= maxFindings:
			result.Omitted++
		default:
			result.Findings = append(result.Findings, f)
		}
	}
}
