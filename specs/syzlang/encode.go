package syzlang

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Encode lays out the call's argument from FIELD=VALUE words. The fields of a
// struct that the argument points to go by their own names; any other argument
// goes by the name that the call gives it. It sets only the request and the argument.
func (c *Call) Encode(fields []workload.Word) (*workload.Call, error) {
	root, err := parseValues(fields)
	if err != nil {
		return nil, err
	}
	e := encoder{call: &workload.Call{Request: c.Request}, constants: c.constants}
	if c.Arg == nil {
		err = root.only(nil)
	} else {
		err = e.argument(*c.Arg, root)
	}
	if err != nil {
		return nil, err
	}
	return e.call, nil
}

type encoder struct {
	call      *workload.Call
	constants map[string]uint64
	total     int // bytes in all buffers
}

// place is where a value goes.
type place struct{ buffer, offset int }

// measure is how much a value, or what it points to, came to.
type measure struct{ bytes, elements int }

func (e *encoder) argument(arg Field, root *values) (err error) {
	pointer, isPointer := arg.Type.(*Pointer)
	if isPointer {
		if _, isStruct := pointer.Elem.(*Struct); isStruct {
			_, err = e.buffer(Field{Name: arg.Name, Type: pointer.Elem}, root)
			return err
		}
	}
	if err := root.only([]string{arg.Name}); err != nil {
		return err
	}
	v := root.child(arg.Name)
	switch t := arg.Type.(type) {
	case *Pointer:
		_, err = e.buffer(Field{Name: arg.Name, Type: t.Elem}, v)
	case *File:
		err = e.file(arg.Name, place{}, v)
	default:
		e.call.Value, err = e.number(t, v)
	}
	return err
}

// buffer encodes f in a new buffer.
func (e *encoder) buffer(f Field, v *values) (measure, error) {
	at := place{buffer: len(e.call.Buffers)}
	e.call.Buffers = append(e.call.Buffers, nil)
	// Even an empty array needs an address.
	if err := e.reserve(at, max(f.Type.Size(), 1)); err != nil {
		return measure{}, err
	}
	return e.value(f, at, v)
}

// reserve makes the buffer long enough for size bytes at the place.
func (e *encoder) reserve(at place, size int) error {
	if more := at.offset + size - len(e.call.Buffers[at.buffer]); more > 0 {
		e.total += more
		if e.total > maxSize {
			return errTooLarge
		}
		e.call.Buffers[at.buffer] = append(e.call.Buffers[at.buffer], make([]byte, more)...)
	}
	return nil
}

func (e *encoder) value(f Field, at place, v *values) (measure, error) {
	whole := measure{f.Type.Size(), f.Type.Size()}
	switch t := f.Type.(type) {
	case *Struct:
		return e.compound(t, at, v)
	case *Array:
		return e.array(f.Name, t, at, v)
	case *String:
		return e.text(t, at, v)
	case *File:
		return whole, e.file(f.Name, at, v)
	case *Pointer:
		e.call.Pointers = append(e.call.Pointers,
			workload.Pointer{Buffer: at.buffer, Offset: at.offset, To: len(e.call.Buffers)})
		return e.buffer(Field{Name: f.Name, Type: t.Elem}, v)
	default:
		n, err := e.number(t, v)
		e.put(at, t.Size(), n)
		return whole, err
	}
}

func (e *encoder) number(t Type, v *values) (uint64, error) {
	if c, ok := t.(*Const); ok {
		if v != nil {
			return 0, fmt.Errorf("%s is constant", v.name)
		}
		return c.Value, nil
	}
	return v.number(e.constants, t.Size())
}

func (e *encoder) put(at place, size int, n uint64) {
	for i := range size {
		e.call.Buffers[at.buffer][at.offset+i] = byte(n >> (8 * i))
	}
}

func (e *encoder) file(name string, at place, v *values) error {
	if v == nil {
		return fmt.Errorf("the field %s needs a path or a handle", name)
	}
	if err := v.leaf(); err != nil {
		return err
	}
	path, handle, err := workload.Word(v.text).File()
	if err != nil {
		return fmt.Errorf("%s: %w", v.name, err)
	}
	e.call.Files = append(e.call.Files,
		workload.FileArg{Buffer: at.buffer, Offset: at.offset, Size: fdSize, Path: path, Handle: handle})
	return nil
}

func (e *encoder) text(t *String, at place, v *values) (measure, error) {
	if err := v.leaf(); err != nil {
		return measure{}, err
	}
	text := ""
	switch {
	case v != nil && strings.Contains(v.text, "\x00"):
		return measure{}, fmt.Errorf("%s holds a NUL byte", v.name)
	case v != nil && !t.varies && len(v.text) >= t.size:
		return measure{}, fmt.Errorf("%s is %d bytes long; the limit is %d", v.name, len(v.text), t.size-1)
	case v != nil:
		text = v.text
	case len(t.Values) > 0:
		text = t.Values[0]
	}
	size := max(t.size, len(text)+1)
	if err := e.reserve(at, size); err != nil {
		return measure{}, err
	}
	copy(e.call.Buffers[at.buffer][at.offset:], text)
	return measure{size, size}, nil
}

func (e *encoder) array(name string, t *Array, at place, v *values) (measure, error) {
	if v != nil && v.hasText {
		return measure{}, fmt.Errorf("%s is an array; set its elements, as in %s.0=", v.name, v.name)
	}
	count, limit := t.Count, t.Count
	if t.varies {
		limit = maxSize / t.Elem.Size()
	}
	for _, index := range v.childNames() {
		i, err := strconv.Atoi(index)
		if err != nil || i < 0 || i >= limit || strconv.Itoa(i) != index {
			return measure{}, fmt.Errorf("%s: %.40q is not an index from 0 to %d", v.name, index, limit-1)
		}
		count = max(count, i+1)
	}
	size := count * t.Elem.Size()
	if err := e.reserve(at, size); err != nil {
		return measure{}, err
	}
	for i := range count {
		slot := place{at.buffer, at.offset + i*t.Elem.Size()}
		if _, err := e.value(Field{Name: name, Type: t.Elem}, slot, v.child(strconv.Itoa(i))); err != nil {
			return measure{}, err
		}
	}
	return measure{size, count}, nil
}

func (e *encoder) compound(t *Struct, at place, v *values) (measure, error) {
	fields, err := chosenFields(t, v)
	if err != nil {
		return measure{}, err
	}
	size, measures := t.size, map[string]measure{}
	for _, f := range fields {
		m, err := e.value(f, place{at.buffer, at.offset + f.Offset}, v.child(f.Name))
		if err != nil {
			return measure{}, err
		}
		measures[f.Name] = m
		if f.Type.shape().varies {
			size = max(size, f.Offset+m.bytes)
		}
	}
	measures[parent] = measure{size, size}
	for _, f := range fields {
		l, isLen := f.Type.(*Len)
		if !isLen || v.child(f.Name) != nil {
			continue
		}
		n := measures[l.Of].elements
		if l.Bytes {
			n = measures[l.Of].bytes
		}
		if !fits(uint64(n), l.size) {
			return measure{}, fmt.Errorf("the length of %s, %d, does not fit in %s", l.Of, n, f.Name)
		}
		e.put(place{at.buffer, at.offset + f.Offset}, l.size, uint64(n))
	}
	return measures[parent], nil
}

// chosenFields is all of a struct's fields, or the one of a union that v sets: by default its first.
func chosenFields(t *Struct, v *values) ([]Field, error) {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	if err := v.only(names); err != nil || !t.Union {
		return t.Fields, err
	}
	switch set := v.childNames(); len(set) {
	case 0:
		return t.Fields[:1], nil
	case 1:
		return []Field{t.Fields[slices.Index(names, set[0])]}, nil
	default:
		return nil, fmt.Errorf("%s is a union; set only one of %v", t.Name, set)
	}
}
