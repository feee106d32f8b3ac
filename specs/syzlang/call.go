package syzlang

import (
	"errors"
	"fmt"
	"math"
)

// maxParts bounds the walk of one argument, whose types may be shared many times over.
const maxParts = 100_000

var (
	errShape         = errors.New("a call takes (fd fd, cmd const[REQUEST]) and at most one more argument")
	errNewDescriptor = errors.New("it returns a descriptor, which would stay open and keep the file system busy")
)

// ioctl resolves a call.
func (r *resolver) ioctl(d *decl) (*Call, error) {
	if len(d.members) < 2 || len(d.members) > 3 {
		return nil, errShape
	}
	var types []Type
	for _, m := range d.members {
		t, err := r.typ(m.typ)
		if err != nil {
			return nil, err
		}
		types = append(types, t)
	}
	on, onFile := types[0].(*File)
	request, isConst := types[1].(*Const)
	if !onFile || !isConst {
		return nil, errShape
	}
	if request.Value > math.MaxUint32 {
		return nil, fmt.Errorf("the request %#x does not fit in 32 bits", request.Value)
	}
	call := &Call{Name: ioctlName(d.name), On: on.Resource, Request: uint32(request.Value),
		Imported: d.origin == imported, constants: r.constantsOf(d.source)}
	if len(types) == 2 {
		return call, nil
	}
	switch types[2].(type) {
	case *Int, *Const, *Flags, *File, *Pointer:
	default:
		return nil, errors.New("the argument of a call is a number, a descriptor or a ptr")
	}
	if shape := types[2].shape(); shape.bigEndian || shape.bits > 0 {
		return nil, errors.New("unsupported construct: a big-endian number or a bit field as the argument of a call")
	}
	call.Arg = &Field{Name: d.members[2].name, Type: types[2]}
	check := argumentCheck{imported: call.Imported}
	return call, check.walk(call.Arg.Type, nil, false)
}

// argumentCheck finds the faults that depend on where a type is used.
type argumentCheck struct {
	imported bool
	parts    int
}

// walk checks t, which lies within the structs outer. output says that only the kernel writes there.
func (c *argumentCheck) walk(t Type, outer []*Struct, output bool) error {
	if c.parts++; c.parts > maxParts {
		return fmt.Errorf("the argument has more than the limit of %d parts", maxParts)
	}
	switch t := t.(type) {
	case *File:
		if output && c.imported {
			return errNewDescriptor
		}
	case *Len:
		_, _, err := t.target(outer)
		return err
	case *Pointer:
		return c.walk(t.Elem, outer, t.Output)
	case *Array:
		return c.walk(t.Elem, outer, output)
	case *Struct:
		outer = append(outer, t)
		for _, f := range t.Fields {
			if err := c.walk(f.Type, outer, output || f.Output); err != nil {
				return err
			}
		}
	}
	return nil
}
