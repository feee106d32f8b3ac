package specs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Ioctls gives the operations that this file system adds to a workload.
func (s *Spec) Ioctls() workload.Ioctls { return vocabulary{s} }

// vocabulary keeps the methods of workload.Ioctls out of Spec's own.
type vocabulary struct{ spec *Spec }

func (v vocabulary) ShortNames() []string {
	var names []string
	for _, op := range v.spec.doc.Operations {
		names = append(names, op.Name)
	}
	for _, a := range v.spec.doc.Commands {
		names = append(names, a.Name)
	}
	return names
}

func (v vocabulary) Build(verb string, args []workload.Word) (workload.Op, bool, error) {
	if verb == string(workload.Ioctl) {
		op, err := v.spec.buildIoctl(args)
		return op, true, err
	}
	if a := v.spec.action(verb); a != nil {
		op, err := a.build(args)
		return op, true, err
	}
	short := v.spec.operation(verb)
	if short == nil {
		has := func(other *Spec) bool { return other.operation(verb) != nil || other.action(verb) != nil }
		err := v.spec.lacks(verb, has)
		return workload.Op{}, err != nil, err
	}
	args, err := short.expand(args)
	if err != nil {
		return workload.Op{}, true, err
	}
	op, err := v.spec.buildIoctl(args)
	return op, true, err
}

func (s *Spec) operation(name string) *operationTable {
	i := slices.IndexFunc(s.doc.Operations, func(op operationTable) bool { return op.Name == name })
	if i < 0 {
		return nil
	}
	return &s.doc.Operations[i]
}

// lacks explains that only other file systems have name. It returns nil if none has.
func (s *Spec) lacks(name string, has func(*Spec) bool) error {
	others := slices.DeleteFunc(s.set.Names(), func(other string) bool { return !has(s.set.specs[other]) })
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("%s is %w (%s), only by %s", name, workload.ErrUnsupported, s.name, strings.Join(others, ", "))
}

// buildIoctl reads the words that follow "ioctl".
func (s *Spec) buildIoctl(args []workload.Word) (workload.Op, error) {
	if len(args) < 2 {
		return workload.Op{}, errors.New(`ioctl needs a name and a file: "ioctl NAME P [FIELD=VALUE]..."`)
	}
	name := string(args[0])
	decl := s.ioctls.Call(name)
	if decl == nil {
		return workload.Op{}, s.unknownIoctl(name)
	}
	path, handle, err := args[1].File()
	if err != nil {
		return workload.Op{}, fmt.Errorf("%s P: %w", decl.Name, err)
	}
	call, err := decl.Encode(args[2:])
	if err != nil {
		return workload.Op{}, fmt.Errorf("%s: %w", decl.Name, err)
	}
	t := s.doc.ioctl(name)
	call.Durable, call.Syncs, call.Changes = t.Durable, t.Syncs, workload.Changes(t.Changes)
	call.ReadOnly, call.Partial, call.Begins, call.Ends = t.ReadOnly, t.Partial, t.Begins, t.Ends
	if t.Atomic {
		call.AtomicBy = t.Source
	}
	offset, isField := descriptor(decl.Fields(), t.Undefines)
	call.Undefines = !isField && t.Undefines == ownFile
	for i, file := range call.Files {
		call.Files[i].Undefined = isField && file.Buffer == 0 && file.Offset == offset
	}
	return workload.Op{Path: path, Handle: handle, Call: call}, nil
}

func (s *Spec) unknownIoctl(name string) error {
	if err := s.WhySkipped(name); err != nil {
		return err
	}
	if err := s.lacks(name, func(other *Spec) bool { return other.ioctls.Call(name) != nil }); err != nil {
		return err
	}
	var known []string
	for _, call := range s.ioctls.Calls {
		known = append(known, call.Name)
	}
	return fmt.Errorf("unknown ioctl %.60q; %s has %v", name, s.name, known)
}
