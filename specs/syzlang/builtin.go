package syzlang

import (
	"errors"
	"fmt"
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

// isReserved holds for the built-in types that no declaration can hide.
func isReserved(name string) bool {
	return slices.Contains([]string{"int8", "int16", "int32", "int64", "intptr", "const", "flags", "len", "bytesize",
		"fd", "string", "filename", "array", "ptr", "ptr64"}, name)
}

func (r *resolver) typ(e expr) (t Type, err error) {
	e = r.withoutOpt(e)
	d, build := r.find(e), r.builder(e.head)
	hides := d != nil && d.origin == e.origin && !isReserved(e.head)
	switch {
	case e.parts != nil && (hides || intSizes[e.head] == 0):
		err = fmt.Errorf("unsupported construct: the bit field or range %s:%s", e.head, e.parts[0].head)
	case build != nil && !hides:
		t, err = build(e)
	case d != nil:
		t, err = r.named(d, e.args)
	case e.origin == imported:
		err = fmt.Errorf("no file here declares the type %s; add the one that does, with its .const file", e.head)
	default:
		err = fmt.Errorf("unknown or unsupported type %s", e.head)
	}
	if err != nil {
		return nil, e.locate(err)
	}
	return t, nil
}

// withoutOpt drops a last argument "opt", which lets syzkaller pass no value. powercut always passes one.
func (r *resolver) withoutOpt(e expr) expr {
	last := len(e.args) - 1
	if last < 0 || e.args[last].head != "opt" {
		return e
	}
	_, isConstant := r.constantsOf(e.source).find("opt")
	_, isLen := units[e.head]
	if isLen && last == 0 || isConstant || r.find(e.args[last]) != nil || r.set(e.args[last]) != nil {
		return e
	}
	if e.args = e.args[:last]; last == 0 {
		e.args = nil
	}
	return e
}

// builder is nil if name is not a built-in type.
func (r *resolver) builder(name string) func(expr) (Type, error) {
	if intSizes[name] > 0 {
		return r.integer
	}
	if _, isLen := units[name]; isLen {
		return r.length
	}
	switch name {
	case "const":
		return r.constant
	case "flags":
		return r.flags
	case "proc":
		return r.perProcess
	case "fmt":
		return r.formatted
	case "fd":
		return withoutArguments(&File{scalar(fdSize), "fd"})
	case "void":
		return withoutArguments(&Void{extent{align: 1}})
	case "string", "stringnoz", "filename":
		return r.text
	case "array":
		return r.array
	case "ptr", "ptr64":
		return r.pointer
	case "vma", "vma64", "glob", "text", "compressed_image":
		return func(expr) (Type, error) { return nil, fmt.Errorf("unsupported type %s", name) }
	}
	return nil
}

func misuse(form string) error {
	return fmt.Errorf("unsupported construct: the form is %s", form)
}

func withoutArguments(t Type) func(expr) (Type, error) {
	return func(e expr) (Type, error) {
		if e.args != nil {
			return nil, misuse(e.head)
		}
		return t, nil
	}
}

func (r *resolver) count(e expr) (int, error) {
	n, err := r.value(e)
	if err == nil && (n < 1 || n > maxSize) {
		return 0, fmt.Errorf("the size %s is not from 1 to %d", e.head, maxSize)
	}
	return int(n), err
}

func (r *resolver) text(e expr) (Type, error) {
	t := &String{extent: extent{align: 1, varies: true}, Filename: e.head == "filename", terminator: 1}
	if e.head == "stringnoz" {
		t.Binary, t.terminator = true, 0
	}
	if e.args == nil {
		return t, nil
	}
	if t.Filename || len(e.args) > 2 || !e.args[0].plain() {
		return nil, misuse("filename, string, string[TEXT] or string[TEXT, SIZE]")
	}
	var err error
	if t.Filename = e.args[0].head == "filename"; !t.Filename {
		var binary bool
		if t.Values, binary, err = r.texts(e.args[0]); err != nil {
			return nil, err
		}
		t.Binary = t.Binary || binary
	}
	differs := func(value string) bool { return len(value) != len(t.Values[0]) }
	switch {
	case len(e.args) == 2:
		t.varies = false
		if t.size, err = r.count(e.args[1]); err != nil {
			return nil, err
		}
	case (e.origin == imported || t.Binary) && t.Values != nil && !slices.ContainsFunc(t.Values, differs):
		t.varies, t.size, t.sizedByValues = false, len(t.Values[0])+t.terminator, true
	}
	for _, value := range t.Values {
		if !t.varies && len(value)+t.terminator > t.size {
			return nil, fmt.Errorf("%.40q takes %d bytes, more than %d", value, len(value)+t.terminator, t.size)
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
		return nil, misuse("array[TYPE], array[TYPE, COUNT] or array[TYPE, MIN:MAX]")
	}
	elem, err := r.element(e.args[0])
	if err != nil {
		return nil, err
	}
	t := &Array{extent: extent{align: elem.shape().align, varies: true}, Elem: elem}
	if len(e.args) == 1 {
		return t, nil
	}
	low, high, err := r.span(e.args[1])
	switch {
	case err != nil:
		return nil, err
	case high == 0 && e.origin == imported:
		return &Void{extent{align: t.align}}, nil
	case high == 0 || low > high || low > maxSize:
		return nil, fmt.Errorf("the size %s is not from 1 to %d", e.args[1].head, maxSize)
	case low == high:
		t.Count, t.varies = int(low), elem.shape().varies
	}
	t.Min, t.size = int(low), int(low)*elem.Size()
	if t.size > maxSize {
		return nil, errTooLarge
	}
	return t, nil
}

func isDirection(e expr) bool {
	return e.plain() && slices.Contains([]string{"in", "out", "inout"}, e.head)
}

func (r *resolver) pointer(e expr) (Type, error) {
	if len(e.args) != 2 || !isDirection(e.args[0]) {
		return nil, misuse("ptr[DIRECTION, TYPE], with in, out or inout")
	}
	elem, err := r.element(e.args[1])
	// No layout depends on the length of what is pointed to, so a workload may give another.
	if text, ok := elem.(*String); ok && text.sizedByValues {
		free := *text
		free.size, free.varies = 0, true
		elem = &free
	}
	return &Pointer{scalar(pointerSize), elem, e.args[0].head == "out"}, err
}
