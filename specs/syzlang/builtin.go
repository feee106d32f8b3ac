package syzlang

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	pointerSize = 8
	fdSize      = 4
	// maxSize bounds one type, and all the memory of one call.
	maxSize = 1 << 20
)

var errTooLarge = errors.New("the argument is larger than the limit of 1 MiB")

func scalar(size int) extent { return extent{size: size, align: size} }

// intSize is 0 if name is not an integer type.
func intSize(name string) int {
	switch name {
	case "int8":
		return 1
	case "int16":
		return 2
	case "int32":
		return 4
	case "int64", "intptr":
		return 8
	}
	return 0
}

func (r *resolver) typ(e expr) (Type, error) {
	if e.upper != "" {
		return nil, fmt.Errorf("unsupported construct: the bit field or range %s:%s", e.head, e.upper)
	}
	if build := r.builder(e.head); build != nil {
		return build(e)
	}
	t, err := r.named(e.head)
	if err == nil && e.args != nil {
		return nil, fmt.Errorf("unsupported construct: arguments to %s", e.head)
	}
	return t, err
}

// builder is nil if name is not a built-in type.
func (r *resolver) builder(name string) func(expr) (Type, error) {
	if intSize(name) > 0 {
		return r.integer
	}
	switch name {
	case "const", "flags", "len", "bytesize":
		return r.derived
	case "fd":
		return descriptor
	case "string", "filename":
		return r.text
	case "array":
		return r.array
	case "ptr", "ptr64":
		return r.pointer
	}
	return nil
}

func misuse(form string) error {
	return fmt.Errorf("unsupported construct: the form is %s", form)
}

func (e expr) plain() bool { return e.args == nil && e.upper == "" }

func descriptor(e expr) (Type, error) {
	if e.args != nil {
		return nil, misuse("fd")
	}
	return &File{scalar(fdSize), "fd"}, nil
}

func (r *resolver) integer(e expr) (Type, error) {
	size := intSize(e.head)
	t := &Int{extent: scalar(size), Step: 1, Max: math.MaxUint64 >> (64 - 8*size)}
	if e.args == nil {
		return t, nil
	}
	if len(e.args) > 2 || e.args[0].upper == "" {
		return nil, misuse(e.head + " or " + e.head + "[MIN:MAX] or " + e.head + "[MIN:MAX, STEP]")
	}
	var err error
	if len(e.args) == 2 {
		if t.Step, err = r.value(e.args[1]); err != nil {
			return nil, err
		}
		if t.Step == 0 {
			return nil, errors.New("the step of a range cannot be 0")
		}
	}
	if t.Min, err = r.value(expr{head: e.args[0].head}); err != nil {
		return nil, err
	}
	if t.Max, err = r.value(expr{head: e.args[0].upper}); err != nil {
		return nil, err
	}
	if t.Min > t.Max || !fits(t.Max, size) {
		return nil, fmt.Errorf("%d:%d is not a range of unsigned %s", t.Min, t.Max, e.head)
	}
	return t, nil
}

// fits reports whether value, as unsigned or as negative, can be held in size bytes.
func fits(value uint64, size int) bool {
	return value>>(8*size) == 0 || int64(value)>>(8*size-1) == -1
}

// derived builds the integers that take their value from their first argument.
func (r *resolver) derived(e expr) (Type, error) {
	size := pointerSize
	if len(e.args) == 2 && e.args[1].plain() {
		size = intSize(e.args[1].head)
	} else if len(e.args) != 1 {
		size = 0
	}
	if size == 0 || !e.args[0].plain() {
		return nil, misuse(e.head + "[X, intN]")
	}
	switch e.head {
	case "const":
		value, err := r.value(e.args[0])
		if err == nil && !fits(value, size) {
			err = fmt.Errorf("%s does not fit in %d bits", e.args[0].head, 8*size)
		}
		return &Const{scalar(size), value}, err
	case "flags":
		values, err := r.flagValues(e.args[0].head)
		return &Flags{scalar(size), values}, err
	}
	return &Len{scalar(size), e.args[0].head, e.head == "bytesize"}, nil
}

func (r *resolver) count(e expr) (int, error) {
	n, err := r.value(e)
	if err == nil && (n < 1 || n > maxSize) {
		return 0, fmt.Errorf("the size %s is not from 1 to %d", e.head, maxSize)
	}
	return int(n), err
}

func (r *resolver) text(e expr) (Type, error) {
	t := &String{extent: extent{align: 1, varies: true}, Filename: e.head == "filename"}
	if e.args == nil {
		return t, nil
	}
	if t.Filename || len(e.args) > 2 || !e.args[0].plain() {
		return nil, misuse("filename, string, string[TEXT] or string[TEXT, SIZE]")
	}
	var err error
	t.Filename = e.args[0].head == "filename"
	if !t.Filename {
		t.Values, err = r.texts(e.args[0].head)
	}
	if err == nil && len(e.args) == 2 {
		t.varies = false
		t.size, err = r.count(e.args[1])
	}
	if err != nil {
		return nil, err
	}
	for _, value := range t.Values {
		if !t.varies && len(value) >= t.size {
			return nil, fmt.Errorf("%q and its NUL do not fit in %d bytes", value, t.size)
		}
	}
	return t, nil
}

// element resolves a type that stands outside a struct, where a len has nothing to refer to.
func (r *resolver) element(e expr) (Type, error) {
	t, err := r.typ(e)
	if _, isLen := t.(*Len); isLen {
		return nil, errors.New("unsupported construct: a length that is not a field of a struct")
	}
	return t, err
}

func (r *resolver) array(e expr) (Type, error) {
	if len(e.args) < 1 || len(e.args) > 2 {
		return nil, misuse("array[TYPE] or array[TYPE, COUNT]")
	}
	elem, err := r.element(e.args[0])
	if err != nil {
		return nil, err
	}
	if elem.shape().varies {
		return nil, errors.New("unsupported construct: an array whose elements vary in size")
	}
	t := &Array{extent: extent{align: elem.shape().align, varies: len(e.args) == 1}, Elem: elem}
	if !t.varies {
		if t.Count, err = r.count(e.args[1]); err != nil {
			return nil, err
		}
	}
	t.size = t.Count * elem.Size()
	if t.size > maxSize {
		return nil, errTooLarge
	}
	return t, nil
}

func (r *resolver) pointer(e expr) (Type, error) {
	if len(e.args) != 2 || !e.args[0].plain() || !slices.Contains([]string{"in", "out", "inout"}, e.args[0].head) {
		return nil, misuse("ptr[DIRECTION, TYPE], with in, out or inout")
	}
	elem, err := r.element(e.args[1])
	return &Pointer{scalar(pointerSize), elem, e.args[0].head == "out"}, err
}
