package syzlang

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// intSizes has the integer types, with their sizes in bytes.
var intSizes = map[string]int{
	"int8": 1, "int16": 2, "int32": 4, "int64": 8, "intptr": 8, "int16be": 2, "int32be": 4, "int64be": 8,
}

// fits reports whether value, as unsigned or as negative, can be held in that many bits.
func fits(value uint64, bits int) bool { return value>>bits == 0 || int64(value)>>(bits-1) == -1 }

func anyNumber(shape extent) *Int {
	return &Int{extent: shape, Step: 1, Max: math.MaxUint64 >> (64 - shape.width())}
}

// storage resolves intN, intNbe or intN:BITS, whatever arguments follow.
func (r *resolver) storage(e expr) (extent, error) {
	shape := scalar(intSizes[e.head])
	shape.bigEndian = strings.HasSuffix(e.head, "be")
	if e.parts == nil {
		return shape, nil
	}
	bits, err := r.value(e.parts[0])
	switch {
	case err != nil:
		return shape, err
	case len(e.parts) > 1 || bits < 1 || bits > uint64(shape.width()):
		return shape, fmt.Errorf("a bit field of %s has from 1 to %d bits", e.head, shape.width())
	case shape.bigEndian:
		return shape, errors.New("unsupported construct: a big-endian bit field")
	}
	shape.bits = int(bits)
	return shape, nil
}

// base resolves the integer type that follows the first n arguments of e. Left out, it is intptr.
func (r *resolver) base(e expr, n int, form string) (extent, error) {
	if len(e.args) == n {
		return scalar(pointerSize), nil
	}
	if len(e.args) == n+1 && e.args[n].args == nil {
		t, err := r.typ(e.args[n])
		if number, ok := t.(*Int); ok {
			return number.extent, nil
		} else if err != nil {
			return extent{}, err
		}
	}
	return extent{}, misuse(form)
}

func (r *resolver) integer(e expr) (Type, error) {
	shape, err := r.storage(e)
	switch {
	case err != nil:
		return nil, err
	case e.args == nil:
		return anyNumber(shape), nil
	case len(e.args) == 1 && r.set(e.args[0]) != nil:
		return r.flagsOf(e.args[0], shape)
	case len(e.args) > 2 || len(e.args) == 2 && e.args[0].parts == nil:
		return nil, misuse(e.head + " or " + e.head + "[MIN:MAX] or " + e.head + "[MIN:MAX, STEP]")
	case e.args[0].parts == nil:
		return r.constantOf(e.args[0], shape)
	}
	t := anyNumber(shape)
	if len(e.args) == 2 {
		if t.Step, err = r.value(e.args[1]); err != nil {
			return nil, err
		}
		if t.Step == 0 {
			return nil, errors.New("the step of a range cannot be 0")
		}
	}
	if t.Min, t.Max, err = r.span(e.args[0]); err != nil {
		return nil, err
	}
	ascends := t.Min <= t.Max || int64(t.Min) < 0 && int64(t.Max) >= 0 && fits(t.Min, shape.width())
	if !ascends || !fits(t.Max, shape.width()) {
		return nil, fmt.Errorf("%d:%d is not a range of %s", int64(t.Min), int64(t.Max), e.head)
	}
	return t, nil
}

func (r *resolver) constant(e expr) (Type, error) {
	shape, err := r.base(e, 1, "const[VALUE, intN]")
	if err != nil {
		return nil, err
	}
	return r.constantOf(e.args[0], shape)
}

func (r *resolver) constantOf(e expr, shape extent) (Type, error) {
	value, err := r.value(e)
	if err == nil && !fits(value, shape.width()) {
		err = fmt.Errorf("%s does not fit in %d bits", e.head, shape.width())
	}
	return &Const{shape, value}, err
}

func (r *resolver) flags(e expr) (Type, error) {
	shape, err := r.base(e, 1, "flags[SET, intN]")
	if err != nil {
		return nil, err
	}
	return r.flagsOf(e.args[0], shape)
}

func (r *resolver) flagsOf(set expr, shape extent) (Type, error) {
	values, err := r.flagValues(set)
	if len(values) == 0 {
		return anyNumber(shape), err
	}
	return &Flags{shape, values}, err
}

func (r *resolver) length(e expr) (Type, error) {
	form := e.head + "[FIELD, intN]"
	shape, err := r.base(e, 1, form)
	if err != nil {
		return nil, err
	}
	if e.args[0].args != nil {
		return nil, misuse(form)
	}
	path := e.args[0].head
	for _, part := range e.args[0].parts {
		path += ":" + part.head
	}
	return &Len{shape, path, units[e.head]}, nil
}

// perProcess gives the values that syzkaller keeps for its first process.
func (r *resolver) perProcess(e expr) (Type, error) {
	shape, err := r.base(e, 2, "proc[FIRST, COUNT, intN]")
	if err != nil {
		return nil, err
	}
	first, err := r.value(e.args[0])
	if err != nil {
		return nil, err
	}
	count, err := r.count(e.args[1])
	return &Int{extent: shape, Min: first, Max: first + uint64(count) - 1, Step: 1}, err
}

// formats has the ways in which fmt spells a number. Each gives all numbers the same length.
var formats = map[string]string{"dec": "%020d", "hex": "0x%016x", "oct": "%023o"}

func (r *resolver) formatted(e expr) (Type, error) {
	if len(e.args) == 2 && formats[e.args[0].head] != "" {
		number, err := r.typ(e.args[1])
		if err != nil {
			return nil, err
		}
		switch format := formats[e.args[0].head]; number.(type) {
		case *Int, *Const, *Flags:
			return &Formatted{extent{size: len(fmt.Sprintf(format, 0)), align: 1}, number, format}, nil
		}
	}
	return nil, misuse("fmt[FORMAT, NUMBER], with dec, hex or oct")
}
