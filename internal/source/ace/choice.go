package ace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

// A choice is an operation with its arguments, or what follows one to persist it.
type choice struct {
	verb       jlang.Verb
	name, dest name
	mode       workload.FallocMode
	span       Range
	size       int64

	uses, related names
	text          string
}

// described fills in what follows from the verb and its arguments.
func (c choice) described() choice {
	words := []string{string(c.verb), string(c.name.path())}
	if c.uses = c.name.set(); c.dest != root {
		c.uses |= c.dest.set()
		words = append(words, string(c.dest.path()))
	}
	if c.verb == jlang.Truncate {
		words = append(words, fmt.Sprint(c.size))
	}
	words = append(words, string(c.mode), string(c.span))
	c.related, c.text = c.uses.related(), strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	return c
}

func (c *choice) persistsItself() bool { return c.verb == jlang.Mmapwrite || c.verb == jlang.Fdatasync }

// aligned says that the verb takes ranges of whole pages.
func aligned(verb jlang.Verb) bool { return verb == jlang.Dwrite || verb == jlang.Mmapwrite }

// choices lists every way to give an operation its arguments.
func (b Bounds) choices(verb jlang.Verb) []choice {
	var list []choice
	add := func(c choice) {
		c.verb = verb
		list = append(list, c.described())
	}
	pairs := func(from, to names) {
		for n := range from.all() {
			for dest := range (to &^ n.set()).all() {
				add(choice{name: n, dest: dest})
			}
		}
	}
	first, second, secondDirs := namesOf(b.Files), namesOf(b.Others), dirB.set()
	if b.Nested {
		secondDirs |= dirAC.set()
	}
	switch verb {
	case jlang.Link, jlang.Symlink:
		pairs(first|second, second)
		return list
	case jlang.Rename:
		pairs(first|second, second)
		pairs(dirA.set()|secondDirs, secondDirs)
		return list
	case jlang.Mkdir:
		first = dirA.set()
	case jlang.Unlink, jlang.Remove:
		first |= second
	}
	modes, spans, sizes := []workload.FallocMode{""}, []Range{""}, []int64{0}
	switch {
	case verb == jlang.Falloc:
		modes, spans = b.Modes, b.Ranges
	case verb == jlang.Write:
		spans = b.Ranges
	case aligned(verb):
		spans = among([]Range{Append, Start, End}, b.Ranges)
	case verb == jlang.Truncate:
		sizes = b.Sizes
	}
	for n := range first.all() {
		for _, mode := range modes {
			for _, span := range spans {
				for _, size := range sizes {
					add(choice{name: n, mode: mode, span: span, size: size})
				}
			}
		}
	}
	return list
}

// persistence lists what can follow an operation when fsync may name the targets. None comes last.
func (b Bounds) persistence(targets names) []choice {
	var list []choice
	for _, verb := range b.Persist {
		if verb == jlang.Sync || verb == jlang.None {
			list = append(list, choice{verb: verb, text: string(verb)})
			continue
		}
		for n := range targets.all() {
			list = append(list, choice{verb: verb, name: n}.described())
		}
	}
	return list
}

// admits applies the cuts that keep seq-3 small, and its groups apart.
func (b *Bounds) admits(ops []*choice) bool {
	if len(ops) < MaxSeq {
		return true
	}
	for i := 1; i < len(ops); i++ {
		if !slices.ContainsFunc(ops[:i], ops[i].interactsWith) {
			return false
		}
	}
	switch b.Group {
	case Metadata:
		return slices.ContainsFunc(ops, func(c *choice) bool { return c.verb != jlang.Write })
	case Nested:
		return slices.ContainsFunc(ops, func(c *choice) bool { return c.uses&nestedNames != 0 })
	}
	return true
}

// interactsWith reports whether two operations share an argument, or one of them acts on a directory.
func (c *choice) interactsWith(other *choice) bool {
	return c.uses&other.uses != 0 || (c.uses|other.uses)&directories != 0 ||
		c.span != "" && c.span == other.span || c.mode != "" && c.mode == other.mode
}

// targets returns the names that fsync may take anywhere in a workload of these operations.
func targets(ops []*choice) names {
	var used, related names
	for _, c := range ops {
		used, related = used|c.uses, related|c.related
	}
	if len(ops) < MaxSeq {
		return related
	}
	return used
}
