package recrash

import (
	"slices"
	"syscall"
)

// Tally says what became of a crash line, over all runs of the part before it.
type Tally struct {
	Index int // of the line
	// Of Candidates crash states, the workload went on from Continued. Damaged others had a finding.
	Candidates, Continued, Damaged int
	// Failures are those of the operations up to the next crash line that have no "?".
	Failures []Failure
}

// Failure is an operation that has failed after some of the crashes at a line.
type Failure struct {
	Index int
	Errno syscall.Errno
	Count int
}

// Tallies has one for each crash line that a workload has reached, in order.
type Tallies []Tally

// addChoice counts a choice at the line that follows a part.
func (all *Tallies) addChoice(p *Part, c choice) {
	if len(*all) == len(p.Cuts) {
		*all = append(*all, Tally{Index: p.End()})
	}
	t := &(*all)[len(p.Cuts)]
	t.Candidates += c.Candidates
	t.Damaged += c.Damaged
}

// addRun counts a run of a part. It has no recording if the file system has failed on the way.
func (all Tallies) addRun(p *Part) {
	if len(p.Cuts) == 0 {
		return
	}
	t := &all[len(p.Cuts)-1]
	t.Continued++
	for i := p.Start(); i < p.End() && p.Recording != nil; i++ {
		errno := p.Recording.Spans[i].Errno
		if errno == 0 || p.Workload.Ops[i].MayFail {
			continue
		}
		known := slices.IndexFunc(t.Failures, func(f Failure) bool { return f.Index == i && f.Errno == errno })
		if known < 0 {
			known, t.Failures = len(t.Failures), append(t.Failures, Failure{Index: i, Errno: errno})
		}
		t.Failures[known].Count++
	}
}
