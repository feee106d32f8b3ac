// Package c3 is the oracle of that name (Jiang and others, FSE 2016). The trees that the program has after its
// metadata operations are expected. A recovered tree passes if one of them could be put together from its bytes, in
// any order and under any names.
package c3

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// Threshold is the least number of missing bytes that is reported.
const Threshold = 32

// Oracle holds the expected trees of one run. Its zero value has none.
type Oracle struct {
	trees []expected
	files map[trace.File]*trace.File // most files are the same in most trees
	// steady has the files that are in every tree, and lasting the names that have data at both start and end.
	steady  map[*trace.File]bool
	lasting map[string]bool
}

type expected struct {
	trace.Tree
	counts  trace.Counts
	when    string
	passing bool // neither the start nor the end
}

// Expect adds the tree that a program starts with or ends with. when completes "the tree …".
func (o *Oracle) Expect(t trace.Tree, when string) {
	o.add(expected{t, t.Counts(), when, false})
	names := map[string]bool{}
	for _, f := range t {
		if f.Counts.Data() > 0 {
			names[f.Path] = true
		}
	}
	o.lasting = common(o.lasting, names)
}

// Pass adds a tree that the program has on its way.
func (o *Oracle) Pass(t trace.Tree, when string) { o.add(expected{t, t.Counts(), when, true}) }

func (o *Oracle) add(e expected) {
	if o.files == nil {
		o.files = map[trace.File]*trace.File{}
	}
	e.Tree = slices.Clone(e.Tree)
	present := map[*trace.File]bool{}
	for i, f := range e.Tree {
		if o.files[*f] == nil {
			o.files[*f] = f
		}
		e.Tree[i] = o.files[*f]
		present[e.Tree[i]] = true
	}
	o.steady = common(o.steady, present)
	if same := slices.IndexFunc(o.trees, func(known expected) bool { return known.counts == e.counts }); same >= 0 {
		o.trees[same].passing = o.trees[same].passing && e.passing
	} else {
		o.trees = append(o.trees, e)
	}
}

// common takes from next what is not in so, unless that is nil.
func common[K comparable](so, next map[K]bool) map[K]bool {
	maps.DeleteFunc(next, func(key K, _ bool) bool { return so != nil && !so[key] })
	return next
}

// excuses returns the trees but for the passing ones with no data, which would excuse every loss. If the program
// replaces a file, those that it never touches are no data. Otherwise it may well mean to delete all the others.
func (o *Oracle) excuses() []expected {
	var untouched int64
	replaced := len(o.lasting)
	for f := range o.steady {
		if untouched += f.Counts.Data(); o.lasting[f.Path] {
			replaced--
		}
	}
	if replaced == 0 {
		untouched = 0
	}
	return slices.DeleteFunc(slices.Clone(o.trees), func(e expected) bool {
		return e.passing && e.counts.Data() == untouched
	})
}

// Blind names an expected tree that is so small that every state passes, if there is one.
func (o *Oracle) Blind() (when string, blind bool) {
	for _, e := range o.excuses() {
		if e.counts.Data() < Threshold {
			return e.when, true
		}
	}
	return "", false
}

// Judge returns the finding for a recovered tree, if it lacks Threshold bytes or more of every expected one.
func (o *Oracle) Judge(t trace.Tree) []verifier.Finding {
	counts := t.Counts()
	nearest := slices.MinFunc(o.excuses(), func(a, b expected) int {
		return cmp.Compare(a.counts.MissingFrom(&counts), b.counts.MissingFrom(&counts))
	})
	missing := nearest.counts.MissingFrom(&counts)
	if missing < Threshold {
		return nil
	}
	losses := lossesOf(nearest.Tree, t)
	symptom := verifier.Symptom{Level: specs.Bug, Code: verifier.ProgramLosesData,
		Detail: "the program's data is in no file"}
	f := verifier.Finding{Symptom: symptom, Missing: missing,
		Path: losses[0].path, Found: losses[0].found,
		Expected: fmt.Sprintf("%d bytes, as %s", losses[0].size, nearest.when),
		Source: fmt.Sprintf("C3's rule: each tree that the program had after a metadata operation has %d or more "+
			"bytes that this one lacks", missing)}
	const most = 50
	for _, l := range losses[:min(len(losses), most)] {
		f.Words = append(f.Words, fmt.Sprintf("%q lost %d of its %d bytes", l.path, l.missing, l.size))
	}
	if len(losses) > most {
		f.Words = append(f.Words, fmt.Sprintf("and so on, for %d more", len(losses)-most))
	}
	return []verifier.Finding{f}
}

// A loss is what one expected file lacks.
type loss struct {
	path          string
	size, missing int64
	found         string
}

// lossesOf compares files by name, the greatest loss first. A file that is whole under another name has lost nothing.
func lossesOf(want, got trace.Tree) (losses []loss) {
	named, elsewhere := map[string]*trace.File{}, map[trace.Counts]int{}
	for _, f := range got {
		named[f.Path] = f
		elsewhere[f.Counts]++
	}
	var changed trace.Tree
	for _, f := range want {
		if same := named[f.Path]; same != nil && same.Counts == f.Counts {
			elsewhere[f.Counts]--
		} else {
			changed = append(changed, f)
		}
	}
	for _, f := range changed {
		if elsewhere[f.Counts] > 0 {
			elsewhere[f.Counts]--
			continue
		}
		l := loss{f.Path, f.Counts.Size(), f.Counts.Data(), "no such file"}
		if now := named[f.Path]; now != nil {
			l.found = fmt.Sprintf("%d bytes", now.Counts.Size())
			if zeros := now.Counts[0]; zeros > f.Counts[0] {
				l.found += fmt.Sprintf(", of which %d are zeros", zeros)
			}
			l.missing = f.Counts.MissingFrom(&now.Counts)
		}
		losses = append(losses, l)
	}
	slices.SortStableFunc(losses, func(a, b loss) int { return cmp.Compare(b.missing, a.missing) })
	for len(losses) > 1 && losses[len(losses)-1].missing == 0 {
		losses = losses[:len(losses)-1]
	}
	return losses
}
