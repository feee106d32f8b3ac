package syzlang

import (
	"fmt"
	"slices"
	"strings"
)

// parent is what a len calls the struct that holds it.
const parent = "parent"

// unit is what a Len counts.
type unit int

const (
	inElements unit = iota // of an array, and otherwise bytes
	inBytes
	inWords16
	inWords32
	inWords64
	inBits
	asOffset // from the start of the field's struct
)

// units has the built-in types that are a Len.
var units = map[string]unit{
	"len": inElements, "bytesize": inBytes, "bytesize1": inBytes, "bytesize2": inWords16, "bytesize4": inWords32,
	"bytesize8": inWords64, "bitsize": inBits, "offsetof": asOffset,
}

// measure is how much a value, or what it points to, came to.
type measure struct {
	bytes, elements int
	offset          int                // in its struct
	fields          map[string]measure // of a struct or union
}

func sized(bytes int) measure { return measure{bytes: bytes, elements: bytes} }

func (m measure) in(u unit) int {
	switch u {
	case inElements:
		return m.elements
	case inBits:
		return 8 * m.bytes
	case asOffset:
		return m.offset
	}
	return m.bytes >> (u - inBytes)
}

// target finds what l measures: the fields of path, one within the other, starting from the struct outer[level].
// The last of outer holds l.
func (l *Len) target(outer []*Struct) (level int, path []string, err error) {
	level, path = len(outer)-1, strings.Split(l.Of, ":")
	switch holder := outer[level]; {
	case path[0] == parent:
		for path = path[1:]; len(path) > 0 && path[0] == parent; path = path[1:] {
			level--
		}
	case holder.Union || holder.field(path[0]) == nil:
		for level >= 0 && outer[level].Name != path[0] {
			level--
		}
		path = path[1:]
	}
	if level < 0 || !hasPath(outer[level], path) {
		return 0, nil, fmt.Errorf("%s has a length of %s, which is neither in it nor in a struct around it",
			outer[len(outer)-1].Name, l.Of)
	}
	return level, path, nil
}

func hasPath(t Type, path []string) bool {
	if len(path) == 0 {
		return true
	}
	switch t := t.(type) {
	case *Pointer:
		return hasPath(t.Elem, path)
	case *Struct:
		f := t.field(path[0])
		return f != nil && hasPath(f.Type, path[1:])
	}
	return false
}

// field returns nil if there is none of the name.
func (t *Struct) field(name string) *Field {
	if i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return &t.Fields[i]
	}
	return nil
}
