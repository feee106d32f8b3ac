package jlang

import (
	"path"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

type kind int

const (
	regular kind = iota
	directory
	special // a symbolic link or a FIFO
)

// An entry is a name in the tree that the steps so far have built.
type entry struct {
	name     string
	kind     kind
	first    *entry // the entry that created the inode; hard links share it
	parent   *entry // nil for the root
	children []*entry
}

// A place is where a path leads.
type place struct {
	dir   *entry // nil if the path's directory does not exist
	name  string
	entry *entry // nil if the name does not exist
}

// free reports whether a new name can be made here.
func (p place) free() bool { return p.dir != nil && p.entry == nil }

func (p place) holds(k kind) bool { return p.entry != nil && p.entry.kind == k }

func (p place) create(k kind) *entry {
	e := &entry{kind: k}
	e.first = e
	p.attach(e)
	return e
}

func (p place) attach(e *entry) {
	e.name, e.parent = p.name, p.dir
	p.dir.children = append(p.dir.children, e)
}

func (e *entry) detach() {
	e.parent.children = slices.DeleteFunc(e.parent.children, func(c *entry) bool { return c == e })
}

// find follows a path from e. through says that a special file is on the way.
func (e *entry) find(p workload.Path) (at place, through bool) {
	at.entry = e
	if p == "." {
		return at, false
	}
	for name := range strings.SplitSeq(string(p), "/") {
		if !at.holds(directory) {
			return place{}, at.holds(special)
		}
		at = place{dir: at.entry, name: name}
		if i := slices.IndexFunc(at.dir.children, func(c *entry) bool { return c.name == name }); i >= 0 {
			at.entry = at.dir.children[i]
		}
	}
	return at, false
}

func (e *entry) path() workload.Path {
	switch {
	case e.parent == nil:
		return "."
	case e.parent.parent == nil:
		return workload.Path(e.name)
	}
	var names []string
	for ; e.parent != nil; e = e.parent {
		names = append(names, e.name)
	}
	slices.Reverse(names)
	return workload.Path(path.Join(names...))
}

// within reports whether e is dir or lies below it.
func (e *entry) within(dir *entry) bool {
	for e != nil && e != dir {
		e = e.parent
	}
	return e != nil
}

// canRename holds the rules of rename(2).
func canRename(from, to place) bool {
	switch {
	case from.entry == nil || to.dir == nil || to.dir.within(from.entry):
		return false
	case to.entry == nil || to.entry == from.entry:
		return true
	}
	return from.holds(directory) == to.holds(directory) && len(to.entry.children) == 0
}
