package syzlang

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Parse reads a description, in which names may be used before they are
// declared. file is for messages. Every error is a *workload.Error.
func Parse(file, text string) (*Description, error) {
	s := scanner{lines: strings.Split(text, "\n")}
	var decls []decl
	for s.nextLine() {
		decls = append(decls, s.decl())
	}
	if s.err != nil {
		return nil, &workload.Error{File: file, Line: s.line, Cause: s.err}
	}
	r := resolver{
		constants: map[string]uint64{},
		decls:     map[string]decl{},
		types:     map[string]Type{},
	}
	for _, pass := range []func(decl) error{r.declare, r.resolve} {
		for _, d := range decls {
			r.line = d.line
			if err := pass(d); err != nil {
				return nil, &workload.Error{File: file, Line: r.line, Cause: err}
			}
		}
	}
	return &r.result, nil
}

// resolver turns declarations into types.
type resolver struct {
	result    Description
	constants map[string]uint64
	decls     map[string]decl
	types     map[string]Type // nil while a type is being resolved
	line      int             // of what is being resolved; an error leaves it there
}

func (r *resolver) declare(d decl) error {
	switch d.kind {
	case includeDecl:
		r.result.Includes = append(r.result.Includes, d.name)
	case callDecl:
	case defineDecl:
		if _, twice := r.constants[d.name]; twice {
			return fmt.Errorf("%s is defined twice", d.name)
		}
		value, err := r.value(d.exprs[0])
		if err != nil {
			return err
		}
		r.constants[d.name] = value
		r.result.Constants = append(r.result.Constants, Constant{d.name, value})
	default:
		if earlier, twice := r.decls[d.name]; twice {
			return fmt.Errorf("%s is already declared on line %d", d.name, earlier.line)
		}
		if r.builder(d.name) != nil {
			return fmt.Errorf("%s is a built-in type", d.name)
		}
		r.decls[d.name] = d
	}
	return nil
}

// resolve also checks what no call uses.
func (r *resolver) resolve(d decl) (err error) {
	switch d.kind {
	case includeDecl, defineDecl:
	case callDecl:
		err = r.call(d)
	case flagsDecl:
		if isString(d.exprs[0].head) {
			_, err = r.texts(d.name)
		} else {
			_, err = r.flagValues(d.name)
		}
	default:
		_, err = r.named(d.name)
	}
	return err
}

func (r *resolver) call(d decl) error {
	if r.result.Call(d.name) != nil {
		return fmt.Errorf("ioctl$%s is declared twice", d.name)
	}
	errShape := errors.New("a call takes (fd fd, cmd const[REQUEST]) and at most one more argument")
	if len(d.members) < 2 || len(d.members) > 3 {
		return errShape
	}
	var types []Type
	for _, m := range d.members {
		t, err := r.typ(m.typ)
		if err != nil {
			return err
		}
		types = append(types, t)
	}
	on, onFile := types[0].(*File)
	request, isConst := types[1].(*Const)
	if !onFile || !isConst {
		return errShape
	}
	if request.Value > math.MaxUint32 {
		return fmt.Errorf("the request %#x does not fit in 32 bits", request.Value)
	}
	call := &Call{Name: d.name, On: on.Resource, Request: uint32(request.Value), constants: r.constants}
	if len(types) == 3 {
		switch types[2].(type) {
		case *Int, *Const, *Flags, *File, *Pointer:
			call.Arg = &Field{Name: d.members[2].name, Type: types[2]}
		default:
			return errors.New("the argument of a call is a number, a descriptor or a ptr")
		}
	}
	r.result.Calls = append(r.result.Calls, call)
	return nil
}

func (r *resolver) value(e expr) (uint64, error) {
	if e.args != nil || e.upper != "" || isString(e.head) {
		return 0, fmt.Errorf("unsupported construct: expected a number or a constant at %s", e.head)
	}
	if !isNumber(e.head) {
		value, ok := r.constants[e.head]
		if !ok {
			return 0, fmt.Errorf("unknown constant %s; give its value with define", e.head)
		}
		return value, nil
	}
	digits, negative := strings.CutPrefix(e.head, "-")
	value, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a 64-bit number", e.head)
	}
	if negative {
		value = -value
	}
	return value, nil
}

// flagValues resolves a declared set of numbers.
func (r *resolver) flagValues(name string) ([]Constant, error) {
	d, ok := r.decls[name]
	if !ok || d.kind != flagsDecl {
		return nil, fmt.Errorf("unknown set of flags %s", name)
	}
	var values []Constant
	for _, e := range d.exprs {
		value, err := r.value(e)
		if err != nil {
			r.line = d.line
			return nil, err
		}
		c := Constant{Value: value}
		if !isNumber(e.head) {
			c.Name = e.head
		}
		values = append(values, c)
	}
	return values, nil
}

// texts resolves a string in quotes, or a declared set of them.
func (r *resolver) texts(name string) ([]string, error) {
	if isString(name) {
		return []string{strings.Trim(name, `"`)}, nil
	}
	d, ok := r.decls[name]
	if !ok || d.kind != flagsDecl {
		return nil, fmt.Errorf("unknown set of strings %s", name)
	}
	var texts []string
	for _, e := range d.exprs {
		if !isString(e.head) || e.args != nil || e.upper != "" {
			return nil, fmt.Errorf("%s in %s is not a string", e.head, name)
		}
		texts = append(texts, strings.Trim(e.head, `"`))
	}
	return texts, nil
}

// named resolves a declared type, once.
func (r *resolver) named(name string) (Type, error) {
	if t, seen := r.types[name]; seen {
		if t == nil {
			return nil, fmt.Errorf("unsupported construct: %s refers to itself", name)
		}
		return t, nil
	}
	d, ok := r.decls[name]
	if !ok || d.kind == flagsDecl {
		return nil, fmt.Errorf("unknown or unsupported type %s", name)
	}
	user := r.line
	r.types[name], r.line = nil, d.line
	t, err := r.declared(d)
	if err != nil {
		return nil, err
	}
	r.types[name], r.line = t, user
	return t, nil
}

func (r *resolver) declared(d decl) (Type, error) {
	if d.kind == structDecl || d.kind == unionDecl {
		return r.compound(d)
	}
	t, err := r.typ(d.exprs[0])
	if err != nil || d.kind == aliasDecl {
		return t, err
	}
	switch t := t.(type) {
	case *File:
		return &File{t.extent, d.name}, nil
	case *Int:
		resource := *t
		resource.Resource = d.name
		return &resource, nil
	}
	return nil, errors.New("a resource is based on fd, an integer or another resource")
}
