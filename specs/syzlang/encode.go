package syzlang

import (
	"cmp"
	"fmt"
	"math/bits"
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
	if err == nil && len(e.call.Buffers) > 0 {
		err = e.reserve(place{}, c.MinSize())
	}
	if err != nil {
		return nil, err
	}
	return e.call, nil
}

// maxValues bounds the work on one call, since values that take no room do not count towards maxSize.
const maxValues = 4 * maxSize

type encoder struct {
	call      *workload.Call
	constants constants
	total     int // bytes in all buffers
	values    int

	outer   []*Struct         // around the value that is being encoded
	lengths [][]pendingLength // for each of outer
}

// place is where a value goes.
type place struct{ buffer, offset, bit int }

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
	if e.values++; e.values > maxValues {
		return measure{}, errTooLarge
	}
	whole := sized(f.Type.Size())
	if err := e.reserve(at, bytesFor(at.bit+f.Type.shape().width())); err != nil {
		return measure{}, err
	}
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
	case *Formatted:
		n, err := e.number(t.Number, v)
		copy(e.memory(at), fmt.Sprintf(t.format, n))
		return whole, err
	case *Void:
		if v != nil {
			return whole, fmt.Errorf("%s takes no value", v.name)
		}
		return whole, nil
	case *Len:
		if v == nil {
			level, path, _ := t.target(e.outer) // checked with the call
			e.lengths[level] = append(e.lengths[level], pendingLength{f.Name, t, at, path})
			return whole, nil
		}
	}
	n, err := e.number(f.Type, v)
	e.put(at, f.Type.shape(), n)
	return whole, err
}

func (e *encoder) number(t Type, v *values) (uint64, error) {
	if c, ok := t.(*Const); ok {
		if v != nil {
			return 0, fmt.Errorf("%s is constant", v.name)
		}
		return c.Value, nil
	}
	return v.number(e.constants, t.shape().width())
}

func (e *encoder) memory(at place) []byte { return e.call.Buffers[at.buffer][at.offset:] }

// put stores a number in memory that is still zero.
func (e *encoder) put(at place, shape extent, n uint64) {
	if shape.bigEndian {
		n = bits.ReverseBytes64(n) >> (64 - shape.width())
	}
	memory := e.memory(at)
	for i := 0; i < shape.width() && n>>i != 0; i++ {
		memory[(at.bit+i)/8] |= byte(n>>i&1) << ((at.bit + i) % 8)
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
	err := v.leaf()
	text := ""
	switch {
	case err != nil:
	case v == nil && len(t.Values) > 0:
		text = t.Values[0]
	case v == nil:
	case t.Binary:
		text, err = v.bytes()
	case strings.Contains(v.text, "\x00"):
		err = fmt.Errorf("%s holds a NUL byte", v.name)
	default:
		text = v.text
	}
	if err != nil {
		return measure{}, err
	}
	if limit := t.size - t.terminator; v != nil && !t.varies && len(text) > limit {
		return measure{}, fmt.Errorf("%s is %d bytes long; the limit is %d", v.name, len(text), limit)
	}
	return e.data(at, text, max(t.size, len(text)+t.terminator))
}

// data stores bytes, and zeros after them up to size.
func (e *encoder) data(at place, data string, size int) (measure, error) {
	if err := e.reserve(at, size); err != nil {
		return measure{}, err
	}
	copy(e.memory(at), data)
	return sized(size), nil
}

// byteArray encodes an array of bytes that v gives as a whole.
func (e *encoder) byteArray(t *Array, at place, v *values) (measure, error) {
	data, err := v.bytes()
	if err != nil {
		return measure{}, err
	}
	if t.Count > 0 && len(data) > t.Count {
		return measure{}, fmt.Errorf("%s is %d bytes long; the limit is %d", v.name, len(data), t.Count)
	}
	return e.data(at, data, max(t.Min, len(data)))
}

func (e *encoder) array(name string, t *Array, at place, v *values) (measure, error) {
	if v != nil && v.hasText {
		switch t.Elem.(type) {
		case *Int, *Flags:
			if t.Elem.Size() == 1 {
				return e.byteArray(t, at, v)
			}
		}
		return measure{}, fmt.Errorf("%s is an array; set its elements, as in %s.0=", v.name, v.name)
	}
	count, limit := t.Min, cmp.Or(t.Count, maxSize/max(t.Elem.Size(), 1))
	for _, index := range v.childNames() {
		i, err := strconv.Atoi(index)
		if err != nil || i < 0 || i >= limit || strconv.Itoa(i) != index {
			return measure{}, fmt.Errorf("%s: %.40q is not an index from 0 to %d", v.name, index, limit-1)
		}
		count = max(count, i+1)
	}
	size := 0
	for i := range count {
		slot := place{buffer: at.buffer, offset: at.offset + size}
		m, err := e.value(Field{Name: name, Type: t.Elem}, slot, v.child(strconv.Itoa(i)))
		if err != nil {
			return measure{}, err
		}
		if t.Elem.shape().varies {
			size += m.bytes
		} else {
			size += t.Elem.Size()
		}
	}
	return measure{bytes: size, elements: count}, e.reserve(at, size)
}

func (e *encoder) compound(t *Struct, at place, v *values) (measure, error) {
	fields, err := chosenFields(t, v)
	if err != nil {
		return measure{}, err
	}
	level := len(e.outer)
	e.outer, e.lengths = append(e.outer, t), append(e.lengths, nil)
	measures := map[string]measure{}
	end := 0 // in bits
	for _, f := range fields {
		given := v.child(f.Name)
		_, isText := f.Type.(*String)
		if t.Union && !isText && given != nil && given.text == "" && given.children == nil {
			given = nil // "member=" only picks the member
		}
		start := f.room.start(end)
		m, err := e.value(f, place{at.buffer, at.offset + start/8, start % 8}, given)
		if err != nil {
			return measure{}, err
		}
		m.offset = start / 8
		measures[f.Name] = m
		if end = start + f.room.width(); f.room.varies {
			end = start + 8*m.bytes
		}
	}
	whole := sized(roundUp(max(t.size, bytesFor(end)), max(t.padTo, 1)))
	whole.fields = measures
	for _, l := range e.lengths[level] {
		if err := e.putLength(l, whole); err != nil {
			return measure{}, err
		}
	}
	e.outer, e.lengths = e.outer[:level], e.lengths[:level]
	return whole, e.reserve(at, whole.bytes)
}

// pendingLength is a Len whose value is known once the struct is complete from which path starts.
type pendingLength struct {
	name string
	typ  *Len
	at   place
	path []string
}

func (e *encoder) putLength(l pendingLength, m measure) error {
	for _, name := range l.path {
		m = m.fields[name] // empty for a member of a union that was not picked
	}
	n := m.in(l.typ.unit)
	if !fits(uint64(n), l.typ.width()) {
		return fmt.Errorf("the length of %s, %d, does not fit in %s", l.typ.Of, n, l.name)
	}
	e.put(l.at, l.typ.extent, uint64(n))
	return nil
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
