package syzlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Templates can expand without end. Real ones stay far below these limits.
const (
	maxInstances = 100_000
	maxSpelling  = 8 << 10 // of the arguments of one instance
)

// An instance is a declared type, with the spelling of its arguments if it is a template.
type instance struct {
	decl *decl
	args string
}

// An outcome is empty while its type is being resolved.
type outcome struct {
	typ Type
	err error
}

// named resolves a declared type, once for each list of arguments.
func (r *resolver) named(d *decl, args []expr) (Type, error) {
	if len(args) != len(d.params) {
		return nil, fmt.Errorf("%s takes %d arguments, not %d", d.name, len(d.params), len(args))
	}
	if t := r.fixed[d]; t != nil {
		return t, nil
	}
	var spelling strings.Builder
	spell(&spelling, args)
	key := instance{d, spelling.String()}
	if known := r.types[key]; known != nil && *known == (outcome{}) {
		return nil, fmt.Errorf("unsupported construct: %s refers to itself", d.name)
	} else if known != nil {
		return known.typ, known.err
	}
	if args != nil {
		r.depth++
		r.instances++
		defer func() { r.depth-- }()
		if r.depth > maxDepth || r.instances > maxInstances || len(key.args) > maxSpelling {
			return nil, fmt.Errorf("the template %s expands too far", d.name)
		}
	}
	result := &outcome{}
	r.types[key] = result
	t, err := r.build(d.with(args))
	*result = outcome{t, d.locate(err)}
	return result.typ, result.err
}

// spell writes a text that differs for lists of different meaning. It stops soon after maxSpelling.
func spell(text *strings.Builder, list []expr) {
	for _, e := range list {
		if text.Len() > maxSpelling {
			return
		}
		fmt.Fprintf(text, "%d%s(", e.origin, e.head)
		spell(text, e.parts)
		text.WriteByte(';')
		spell(text, e.args)
		text.WriteByte(')')
	}
}

// with returns d with args in place of its parameters.
func (d *decl) with(args []expr) *decl {
	if args == nil {
		return d
	}
	filled := *d
	filled.exprs = substitute(d.exprs, d.params, args)
	filled.members = slices.Clone(d.members)
	for i, m := range d.members {
		filled.members[i].typ = substitute([]expr{m.typ}, d.params, args)[0]
		filled.members[i].attrs = substitute(m.attrs, d.params, args)
	}
	return &filled
}

func substitute(list []expr, params []string, args []expr) (filled []expr) {
	for _, e := range list {
		e.parts, e.args = substitute(e.parts, params, args), substitute(e.args, params, args)
		if i := slices.Index(params, e.head); i >= 0 {
			arg := args[i]
			e = expr{arg.position, arg.head, slices.Concat(arg.parts, e.parts), slices.Concat(arg.args, e.args)}
		}
		filled = append(filled, e)
	}
	return filled
}

func (r *resolver) build(d *decl) (Type, error) {
	if d.kind == structDecl || d.kind == unionDecl {
		return r.compound(d)
	}
	t, err := r.typ(d.exprs[0])
	if err != nil || d.kind == aliasDecl {
		return t, err
	}
	switch t := t.(type) {
	case *File:
		return r.descriptorResource(d, t)
	case *Int:
		resource := *t
		resource.Resource = d.name
		return &resource, nil
	}
	return nil, errors.New("a resource is based on fd, an integer or another resource")
}
