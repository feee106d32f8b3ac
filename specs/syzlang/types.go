// Package syzlang reads syzkaller's description language, and lays out an ioctl's argument for a 64-bit
// little-endian kernel. docs/descriptions.md is the reference.
package syzlang

import (
	"cmp"
	"math"
	"strings"
)

// Description is what some files declare. Nothing in it changes.
type Description struct {
	Includes  []string   // the C headers that declare what the file describes
	Constants []Constant // in the order of the file
	Calls     []*Call    // in the order of the file
	Skipped   []Skipped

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
	// Imported says that it is from a file that was written for syzkaller.
	Imported bool

	constants constants
}

// MinSize is the least memory that the argument points to. syzkaller's files may leave out the end of a
// struct, so an imported call gets the size that its request states, which the kernel reads or writes.
func (c *Call) MinSize() int {
	const sizeShift, sizeMask = 16, 1<<14 - 1 // as in _IOC_SIZE
	if !c.Imported {
		return 0
	}
	return int(c.Request >> sizeShift & sizeMask)
}

// TakesUnion reports whether a workload sets only one of Fields.
func (c *Call) TakesUnion() bool {
	if c.Arg != nil {
		if pointer, ok := c.Arg.Type.(*Pointer); ok {
			s, ok := pointer.Elem.(*Struct)
			return ok && s.Union
		}
	}
	return false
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
	Offset int  // if HasPlace
	Output bool // the kernel only writes it

	room  extent // what it takes in its struct, which may be more than Type does
	moves bool   // it follows a field that varies in size
}

// HasPlace reports whether the field is always whole bytes at Offset, with the lowest first.
func (f Field) HasPlace() bool {
	shape := f.Type.shape()
	return !f.moves && shape.bits == 0 && !shape.bigEndian
}

// IsPath reports whether the field points to a filename.
func (f Field) IsPath() bool {
	if pointer, ok := f.Type.(*Pointer); ok {
		text, ok := pointer.Elem.(*String)
		return ok && text.Filename
	}
	return false
}

// Type is one of *Int, *Const, *Flags, *Len, *Formatted, *File, *String, *Array, *Pointer, *Struct and *Void.
// No type contains itself, so a walk ends.
type Type interface {
	// Size is in bytes, without any part whose length varies.
	Size() int
	shape() extent
}

// extent is the room that a type takes.
type extent struct {
	size, align int
	varies      bool // it holds a string, an array or a union of no fixed length
	bits        int  // of a bit field, and otherwise 0
	bigEndian   bool
}

// width is in bits.
func (e extent) width() int { return cmp.Or(e.bits, 8*e.size) }

// Size implements Type.
func (e extent) Size() int     { return e.size }
func (e extent) shape() extent { return e }

// Int is a number. All but its size only guides a generator; a workload may give any value that fits.
type Int struct {
	extent
	Min, Max uint64 // Min is the greater if the range starts below 0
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

// Len is the length of the field Of, or of what that points to. Of is a field of the same struct, "parent" for
// that struct or the name of one around it, and may go on to inner fields, as in "a:b".
type Len struct {
	extent
	Of   string
	unit unit
}

// Formatted is a number that is passed as digits.
type Formatted struct {
	extent
	Number Type // *Int, *Const or *Flags
	format string
}

// Void takes no room.
type Void struct{ extent }

// File is a descriptor, which a workload gives as a path or a handle.
type File struct {
	extent
	Resource string // "fd", or a resource declared on it
}

// String is text or binary data. A Size of 0 means that it is as long as its text.
type String struct {
	extent
	Values   []string // the usual texts, of which the first is the default
	Filename bool
	// Binary says that it may hold any bytes, which a workload can give in hexadecimal.
	Binary bool

	terminator    int  // the number of NULs that end it
	sizedByValues bool // no size is given, but all of Values have the same
}

// Array is Count elements, or as many as the workload gives if Count is 0.
type Array struct {
	extent
	Elem  Type
	Count int
	Min   int // the fewest elements
}

// HoldsBytes reports whether the elements are bytes that may have any value.
func (t *Array) HoldsBytes() bool {
	n, ok := t.Elem.(*Int)
	return ok && n.size == 1 && n.Min == 0 && n.Max == math.MaxUint8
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

	template bool // it is an instance of one
	padTo    int  // if not 0, a size that varies is rounded up to a multiple of this
}
