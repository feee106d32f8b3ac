package syzlang

import (
	"errors"
	"fmt"
	"slices"
)

// parent is what a len calls the struct that holds it.
const parent = "parent"

type attributes struct {
	packed      bool
	size, align int // 0 if not given
}

func (r *resolver) attributes(list []expr) (a attributes, err error) {
	for _, e := range list {
		switch {
		case e.head == "packed" && e.plain():
			a.packed = true
		case e.head == "size" && len(e.args) == 1:
			a.size, err = r.count(e.args[0])
		case e.head == "align" && len(e.args) == 1:
			a.align, err = r.count(e.args[0])
			if err == nil && a.align&(a.align-1) != 0 {
				err = fmt.Errorf("align[%d] is not a power of two", a.align)
			}
		default:
			err = fmt.Errorf("unsupported attribute %s; there are packed, size[N] and align[N]", e.head)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// compound lays out a struct or union as a C compiler does.
func (r *resolver) compound(d decl) (Type, error) {
	attrs, err := r.attributes(d.exprs)
	if err != nil {
		return nil, err
	}
	if len(d.members) == 0 {
		return nil, fmt.Errorf("%s has no fields", d.name)
	}
	t := &Struct{extent: extent{align: 1}, Name: d.name, Union: d.kind == unionDecl}
	for _, m := range d.members {
		r.line = m.line
		fieldType, err := r.typ(m.typ)
		if err != nil {
			return nil, err
		}
		if l, ok := fieldType.(*Len); ok && l.Of != parent &&
			(t.Union || !slices.ContainsFunc(d.members, func(m member) bool { return m.name == l.Of })) {
			return nil, fmt.Errorf("%s is the length of %s, which is not a field beside it", m.name, l.Of)
		}
		if err := t.add(Field{Name: m.name, Type: fieldType}, attrs.packed); err != nil {
			return nil, err
		}
	}
	r.line = d.line
	t.align = max(t.align, attrs.align)
	switch {
	case attrs.size == 0:
		t.size = roundUp(t.size, t.align)
	case t.varies:
		return nil, errors.New("unsupported construct: a size for a struct whose last field varies")
	case attrs.size < t.size:
		return nil, fmt.Errorf("the fields of %s take %d bytes, more than size[%d]", d.name, t.size, attrs.size)
	default:
		t.size = attrs.size
	}
	if t.size > maxSize {
		return nil, errTooLarge
	}
	return t, nil
}

func (t *Struct) add(f Field, packed bool) error {
	shape := f.Type.shape()
	switch {
	case slices.ContainsFunc(t.Fields, func(earlier Field) bool { return earlier.Name == f.Name }):
		return fmt.Errorf("%s has two fields called %s", t.Name, f.Name)
	case t.varies || t.Union && shape.varies:
		return errors.New("unsupported construct: only the last field of a struct may vary in size")
	case packed:
		shape.align = 1
	}
	if !t.Union {
		f.Offset = roundUp(t.size, shape.align)
	}
	t.extent = extent{max(t.size, f.Offset+shape.size), max(t.align, shape.align), shape.varies}
	t.Fields = append(t.Fields, f)
	return nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
