package syzlang

import (
	"fmt"
	"slices"
	"strings"
)

// Extend returns d with the declarations of one more file, and of any files written for syzkaller. Names may be
// used before they are declared, and across these files. They hide those of the same name in d, whose other calls
// keep their meaning; but an imported call never hides one that was written for powercut.
// The zero Description is empty. file is for messages. Every error is a *workload.Error.
func (d *Description) Extend(file, text string, imports ...Import) (*Description, error) {
	r := &resolver{scope: d.clone(), declared: map[*decl]bool{}, defined: map[string]bool{},
		types: map[instance]*outcome{}, calls: map[string]*Call{}, omitted: map[string]bool{}}
	decls, err := scan(&source{file: file}, text)
	if err != nil {
		return nil, err
	}
	var importedCalls []*decl
	for _, i := range imports {
		calls, err := r.declareImport(i)
		if err != nil {
			return nil, err
		}
		importedCalls = append(importedCalls, calls...)
	}
	for _, pass := range []func(*decl) error{r.declare, r.resolve} {
		for _, d := range decls {
			if err := pass(d); err != nil {
				return nil, d.locate(err)
			}
		}
	}
	for _, call := range importedCalls {
		r.importCall(call, d)
	}
	hidden := func(call *Call) bool { return r.call(call.Name) != nil }
	outdated := func(s Skipped) bool { return r.call(ioctlName(s.Name)) != nil }
	return &Description{
		Includes:  slices.Concat(d.Includes, r.result.Includes),
		Constants: slices.Concat(d.Constants, r.result.Constants),
		Calls:     append(slices.DeleteFunc(slices.Clone(d.Calls), hidden), r.result.Calls...),
		Skipped:   append(slices.DeleteFunc(slices.Clone(d.Skipped), outdated), r.result.Skipped...),
		scope:     r.scope,
	}, nil
}

// resolver turns the declarations of one Extend into types and calls.
type resolver struct {
	scope
	result   Description
	declared map[*decl]bool   // the types and sets of these files
	defined  map[string]bool  // the constants of the own file
	calls    map[string]*Call // result.Calls, by their names in lower case
	omitted  map[string]bool  // the flags in result.Skipped

	types     map[instance]*outcome
	depth     int // of templates being expanded
	instances int
}

func (r *resolver) call(name string) *Call { return r.calls[strings.ToLower(name)] }

func (r *resolver) add(call *Call) {
	r.calls[strings.ToLower(call.Name)] = call
	r.result.Calls = append(r.result.Calls, call)
}

func (r *resolver) declare(d *decl) error {
	switch d.kind {
	case includeDecl:
		r.result.Includes = append(r.result.Includes, d.name)
	case callDecl:
	case defineDecl:
		if r.defined[d.name] {
			return fmt.Errorf("%s is defined twice", d.name)
		}
		value, err := r.value(d.exprs[0])
		if err != nil {
			return err
		}
		r.defined[d.name], r.constants[symbol{own, d.name}] = true, value
		r.result.Constants = append(r.result.Constants, Constant{d.name, value})
	default:
		if isReserved(d.name) {
			return fmt.Errorf("%s is a built-in type", d.name)
		}
		return r.declareName(d)
	}
	return nil
}

func (r *resolver) declareName(d *decl) error {
	name, table := symbol{d.origin, d.name}, r.decls
	if d.kind == flagsDecl {
		table = r.sets
	}
	switch earlier := table[name]; {
	case d.origin == imported && d.name == "_": // such a set only asks syzkaller to extract its constants
		return nil
	case !r.declared[earlier]:
		r.declared[d], table[name] = true, d
		return nil
	case earlier.source == d.source:
		return fmt.Errorf("%s is already declared on line %d", d.name, earlier.line)
	default:
		return fmt.Errorf("%s is already declared at %s:%d", d.name, earlier.file, earlier.line)
	}
}

// resolve also checks what no call uses, except a template.
func (r *resolver) resolve(d *decl) (err error) {
	name := expr{position: d.position, head: d.name}
	switch {
	case d.kind == includeDecl || d.kind == defineDecl || d.params != nil:
	case d.kind == callDecl:
		if r.call(ioctlName(d.name)) != nil {
			return fmt.Errorf("%s is declared twice", d.name)
		}
		call, err := r.ioctl(d)
		if err != nil {
			return err
		}
		r.add(call)
	case d.kind == flagsDecl && isString(r.items(d)[0].head):
		_, _, err = r.texts(name)
	case d.kind == flagsDecl:
		_, err = r.flagValues(name)
	default:
		r.fixed[d], err = r.named(d, nil)
	}
	return err
}
