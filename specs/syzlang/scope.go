package syzlang

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/powercut/powercut/workload"
)

// origin says who a file was written for. Each origin has names of its own.
type origin int

const (
	own      origin = iota // for powercut: whatever cannot be used is an error
	imported               // for syzkaller: whatever cannot be used is skipped
	standard               // standard.txt
)

// searchOrder lists where a name is looked for, by the origin of the file that uses it.
var searchOrder = [...][]origin{
	own:      {own, imported, standard},
	imported: {imported, standard, own},
	standard: {standard},
}

// A source is a file of descriptions.
type source struct {
	file      string
	origin    origin
	constants map[string]uint64 // from its .const file
}

type position struct {
	*source
	line int
}

// locate gives err this position, unless it has one. No user can see standard.txt, so its lines are never given.
func (p position) locate(err error) error {
	if _, located := errors.AsType[*workload.Error](err); err == nil || located || p.origin == standard {
		return err
	}
	return &workload.Error{File: p.file, Line: p.line, Cause: err}
}

type symbol struct {
	origin origin
	name   string
}

// A scope is the names that declarations can use.
type scope struct {
	constants map[symbol]uint64
	decls     map[symbol]*decl // of types
	sets      map[symbol]*decl
	// fixed has the own types that are resolved. They keep their meaning when a later file hides a name in them.
	fixed map[*decl]Type
	// foreign says for a resource which call returns it, unless that call opens a file by its name.
	foreign map[string]string
}

//go:embed standard.txt
var standardText string

var standardDecls = sync.OnceValue(func() map[symbol]*decl {
	list, err := scan(&source{origin: standard}, standardText)
	if err != nil {
		panic(fmt.Sprintf("standard.txt: %v", err))
	}
	decls := map[symbol]*decl{}
	for _, d := range list {
		decls[symbol{standard, d.name}] = d
	}
	return decls
})

func (s scope) clone() scope {
	c := scope{map[symbol]uint64{}, maps.Clone(standardDecls()), map[symbol]*decl{},
		map[*decl]Type{}, map[string]string{}}
	maps.Copy(c.constants, s.constants)
	maps.Copy(c.decls, s.decls)
	maps.Copy(c.sets, s.sets)
	maps.Copy(c.fixed, s.fixed)
	maps.Copy(c.foreign, s.foreign)
	return c
}

// find returns the type that the head of e names, or nil.
func (s scope) find(e expr) *decl { return search(s.decls, e) }

// set returns the set that e names, or nil.
func (s scope) set(e expr) *decl {
	if !e.plain() {
		return nil
	}
	return search(s.sets, e)
}

func search(decls map[symbol]*decl, e expr) *decl {
	for _, o := range searchOrder[e.origin] {
		if d := decls[symbol{o, e.head}]; d != nil {
			return d
		}
	}
	return nil
}

// constants is the named numbers as one file sees them.
type constants struct {
	all    map[symbol]uint64
	origin origin
	local  map[string]uint64
}

func (s scope) constantsOf(file *source) constants {
	return constants{s.constants, file.origin, file.constants}
}

func (c constants) find(name string) (uint64, bool) {
	if value, ok := c.local[name]; ok {
		return value, true
	}
	for _, o := range searchOrder[c.origin] {
		if value, ok := c.all[symbol{o, name}]; ok {
			return value, true
		}
	}
	return 0, false
}
