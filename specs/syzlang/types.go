// Package syzlang reads the subset of syzkaller's description language that
// ioctls need, and lays out a call's argument for a 64-bit little-endian kernel.
// docs/specs.md lists the subset.
package syzlang

import "strings"

// Description is what some files declare. Nothing in it changes.
type Description struct {
	Includes  []string   // the C headers that declare what the file describes
	Constants []Constant // in the order of the file
	Calls     []*Call    // in the order of the file

	scope
}

// Call finds an ioctl by its name, in any case. It returns nil if there is none.
func (d *Description) Call(name string) *Call {
	for _, call := range d.Calls {
		if strings.EqualFold(call.Name, name) {
			return call
		}
	}
	return nil
}

// Constant is a number that a file or a workload can give by name.
type Constant struct {
	Name  string // empty for a plain number in a set of flags
	Value uint64
}

// Call is one ioctl.
type Call struct {
	Name    string // what follows "ioctl$"
	On      string // the resource of the descriptor that it is issued on
	Request uint32
	Arg     *Field // nil if it takes none

	constants map[string]uint64
}

// Fields lists what a workload sets by name: the fields of the struct that the
// argument points to, or else the argument itself.
func (c *Call) Fields() []Field {
	if c.Arg == nil {
		return nil
	}
	if pointer, ok := c.Arg.Type.(*Pointer); ok {
		if s, ok := pointer.Elem.(*Struct); ok {
			return s.Fields
		}
		return []Field{{Name: c.Arg.Name, Type: pointer.Elem}}
	}
	return []Field{*c.Arg}
}

// Field is a member of a struct or union, or the argument of a call.
type Field struct {
	Name   string
	Type   Type
	Offset int
}

// IsPath reports whether the field points to a filename.
func (f Field) IsPath() bool {
	if pointer, ok := f.Type.(*Pointer); ok {
		text, ok := pointer.Elem.(*String)
		return ok && text.Filename
	}
	return false
}

// Type is one of *Int, *Const, *Flags, *Len, *File, *String, *Array, *Pointer and *Struct.
// No type contains itself, so a walk ends.
type Type interface {
	// Size is in bytes, without any part whose length varies.
	Size() int
	shape() extent
}

// extent is the room that a type takes.
type extent struct {
	size, align int
	varies      bool // it ends in a string or array of no fixed length
}

// Size implements Type.
func (e extent) Size() int     { return e.size }
func (e extent) shape() extent { return e }

// Int is a number. All but its size only guides a generator; a workload may give any value that fits.
type Int struct {
	extent
	Min, Max uint64
	Step     uint64 // at least 1: the usual values are Min, Min+Step and so on
	Resource string // empty unless it is declared as one
}

// Const is a number that a workload cannot set.
type Const struct {
	extent
	Value uint64
}

// Flags is a number made of some of Values.
type Flags struct {
	extent
	Values []Constant
}

// Len is the length of the field Of in the same struct, or of what that points
// to: in elements for an array unless Bytes is set, and otherwise in bytes.
// Of is "parent" for the struct itself.
type Len struct {
	extent
	Of    string
	Bytes bool
}

// File is a descriptor, which a workload gives as a path or a handle.
type File struct {
	extent
	Resource string // "fd", or a resource declared on it
}

// String is text that ends in a NUL. A Size of 0 means that it is as long as its text.
type String struct {
	extent
	Values   []string // the usual texts, of which the first is the default
	Filename bool
}

// Array is Count elements, or as many as the workload gives if Count is 0.
type Array struct {
	extent
	Elem  Type
	Count int
}

// Pointer is the address of an Elem.
type Pointer struct {
	extent
	Elem   Type
	Output bool // the kernel only writes there
}

// Struct is a C struct, or a union of which a workload picks one field.
type Struct struct {
	extent
	Name   string
	Union  bool
	Fields []Field
}
