package ace

import (
	"iter"
	"math/bits"

	"github.com/powercut/powercut/workload"
)

// A name is one of the paths that ACE declares. Each comes after its parent.
type name uint8

const (
	root name = iota
	dirA
	dirB
	dirAC
	foo
	bar
	aFoo
	aBar
	bFoo
	bBar
	acFoo
	acBar
	nameCount
)

// declared is never changed.
var declared = [nameCount]struct {
	path            workload.Path
	parent, sibling name
}{
	root: {".", root, root}, dirA: {"A", root, dirB}, dirB: {"B", root, dirA}, dirAC: {"A/C", dirA, dirAC},
	foo: {"foo", root, bar}, bar: {"bar", root, foo},
	aFoo: {"A/foo", dirA, aBar}, aBar: {"A/bar", dirA, aFoo},
	bFoo: {"B/foo", dirB, bBar}, bBar: {"B/bar", dirB, bFoo},
	acFoo: {"A/C/foo", dirAC, acBar}, acBar: {"A/C/bar", dirAC, acFoo},
}

func (n name) path() workload.Path { return declared[n].path }
func (n name) parent() name        { return declared[n].parent }
func (n name) set() names          { return 1 << n }

// names is a set, with a bit for each name.
type names uint16

const (
	directories names = 1<<root | 1<<dirA | 1<<dirB | 1<<dirAC
	files       names = 1<<nameCount - 1 - directories
	nestedNames names = 1<<dirAC | 1<<acFoo | 1<<acBar
)

func (s names) has(n name) bool { return s&n.set() != 0 }
func (s names) size() int       { return bits.OnesCount16(uint16(s)) }

func (s names) all() iter.Seq[name] {
	return func(yield func(name) bool) {
		for n := range nameCount {
			if s.has(n) && !yield(n) {
				return
			}
		}
	}
}

// related adds each name's sibling and parent.
func (s names) related() names {
	for n := range s.all() {
		s |= declared[n].sibling.set() | n.parent().set()
	}
	return s
}

func (s names) paths() []workload.Path {
	var paths []workload.Path
	for n := range s.all() {
		paths = append(paths, n.path())
	}
	return paths
}

func namesOf(paths []workload.Path) names {
	var s names
	for _, p := range paths {
		for n := range nameCount {
			if n.path() == p {
				s |= n.set()
			}
		}
	}
	return s
}
