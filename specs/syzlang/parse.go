package syzlang

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Extend returns d with the declarations of one more file, in which names may be used before they are
// declared. They hide those of the same name in d, whose other calls keep their meaning. The zero
// Description is empty. file is for messages. Every error is a *workload.Error.
func (d *Description) Extend(file, text string) (*Description, error) {
	s := scanner{lines: strings.Split(text, "\n")}
	var decls []decl
	for s.nextLine() {
		decls = append(decls, s.decl())
	}
	if s.err != nil {
		return nil, &workload.Error{File: file, Line: s.line, Cause: s.err}
	}
	r := resolver{scope: d.without(decls)}
	for _, pass := range []func(decl) error{r.declare, r.resolve} {
		for _, d := range decls {
			r.line = d.line
			if err := pass(d); err != nil {
				return nil, &workload.Error{File: file, Line: r.line, Cause: err}
			}
		}
	}
	hidden := func(call *Call) bool { return r.result.Call(call.Name) != nil }
	return &Description{
		Includes:  slices.Concat(d.Includes, r.result.Includes),
		Constants: slices.Concat(d.Constants, r.result.Constants),
		Calls:     append(slices.DeleteFunc(slices.Clone(d.Calls), hidden), r.result.Calls...),
		scope:     r.scope,
	}, nil
}

// A scope is the names that declarations can use.
type scope struct {
	constants map[string]uint64
	decls     map[string]decl
	types     map[string]Type // nil while a type is being resolved
}

// without returns a copy of s that lacks the names which decls declare.
func (s scope) without(decls []decl) scope {
	rest := scope{map[string]uint64{}, map[string]decl{}, map[string]Type{}}
	maps.Copy(rest.constants, s.constants)
	maps.Copy(rest.decls, s.decls)
	maps.Copy(rest.types, s.types)
	for _, d := range decls {
		switch d.kind {
		case includeDecl, callDecl:
		case defineDecl:
			delete(rest.constants, d.name)
		default:
			delete(rest.decls, d.name)
			delete(rest.types, d.name)
		}
	}
	return rest
}

// resolver turns declarations into types.
type resolver struct {
	scope
	result Description
	line   int // of what is being resolved; an error leaves it there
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
