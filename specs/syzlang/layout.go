package syzlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type attributes struct {
	packed, varlen bool
	size, align    int // 0 if not given
}

func (r *resolver) attributes(d *decl) (a attributes, err error) {
	for _, e := range d.exprs {
		if n, ok := strings.CutPrefix(e.head, "align_"); ok && isNumber(n) && e.plain() {
			e.head, e.args = "align", []expr{{position: e.position, head: n}}
		}
		switch {
		case e.head == "packed" && e.plain():
			a.packed = true
		case e.head == "varlen" && e.plain() && d.kind == unionDecl:
			a.varlen = true
		case e.head == "size" && len(e.args) == 1:
			a.size, err = r.count(e.args[0])
		case e.head == "align" && len(e.args) == 1:
			a.align, err = r.count(e.args[0])
			if err == nil && a.align&(a.align-1) != 0 {
				err = fmt.Errorf("align[%d] is not a power of two", a.align)
			}
		default:
			err = fmt.Errorf("unsupported attribute %s; there are packed, size[N], align[N] and a union's varlen",
				e.head)
		}
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// compound lays out a struct or union as a C compiler does.
func (r *resolver) compound(d *decl) (Type, error) {
	attrs, err := r.attributes(d)
	if err != nil {
		return nil, err
	}
	if len(d.members) == 0 {
		return nil, fmt.Errorf("%s has no fields", d.name)
	}
	t := &Struct{extent: extent{align: 1}, Name: d.name, Union: d.kind == unionDecl, template: d.params != nil}
	l := layout{Struct: t, attrs: attrs, names: map[string]bool{}}
	for _, m := range d.members {
		f, err := r.field(d, m)
		if err == nil {
			err = l.add(f)
		}
		if err != nil {
			return nil, m.locate(err)
		}
	}
	if err := l.finish(d.origin); err != nil {
		return nil, err
	}
	return t, nil
}

func (r *resolver) field(d *decl, m member) (Field, error) {
	t, err := r.typ(m.typ)
	if err != nil {
		return Field{}, err
	}
	f := Field{Name: m.name, Type: t, room: t.shape()}
	for _, attr := range m.attrs {
		if !isDirection(attr) {
			return Field{}, fmt.Errorf("unsupported construct: the attribute %s of a field", attr.head)
		}
		f.Output = attr.head == "out"
	}
	if wrapper, ok := t.(*Struct); ok && wrapper.onlyPads() {
		f.Type = wrapper.Fields[0].Type
	}
	// Whether a struct of that name lies around this one shows only in a call.
	if l, ok := t.(*Len); ok && d.origin == own && d.params == nil {
		first, _, _ := strings.Cut(l.Of, ":")
		beside := d.kind == structDecl && slices.ContainsFunc(d.members, func(m member) bool { return m.name == first })
		if first != parent && !beside && r.find(expr{position: m.position, head: first}) == nil {
			return Field{}, fmt.Errorf("%s is the length of %s, which is not a field beside it", m.name, l.Of)
		}
	}
	return f, nil
}

// onlyPads holds for a template such as align64[fd], which a workload sets as it would the one field in it.
func (t *Struct) onlyPads() bool {
	if !t.template || t.Union || t.varies || len(t.Fields) != 1 || t.Fields[0].room.bits > 0 {
		return false
	}
	switch t.Fields[0].Type.(type) {
	case *Int, *Const, *Flags, *File:
		return true
	}
	return false
}

// layout is a struct or union that is being laid out, as if all that varies were empty.
type layout struct {
	*Struct
	attrs attributes
	names map[string]bool
	end   int // of the last field, in bits
}

func (l *layout) add(f Field) error {
	switch {
	case l.names[f.Name]:
		return fmt.Errorf("%s has two fields called %s", l.Name, f.Name)
	case l.Union && f.room.varies && !l.attrs.varlen:
		return errors.New("only the fields of a union with [varlen] may vary in size")
	case !l.Union && l.varies && !l.attrs.packed:
		return errors.New("only the last field of a struct may vary in size, unless it is [packed]")
	case l.attrs.packed:
		f.room.align = 1
	}
	start := 0
	if !l.Union {
		start = f.room.start(l.end)
	}
	f.Offset, f.moves = start/8, l.varies && !l.Union
	l.end = start + f.room.width()
	l.size = max(l.size, bytesFor(l.end))
	l.align = max(l.align, f.room.align)
	l.varies = l.varies || f.room.varies
	l.names[f.Name] = true
	l.Fields = append(l.Fields, f)
	return nil
}

func (l *layout) finish(from origin) error {
	l.align = max(l.align, l.attrs.align)
	if from != own && l.attrs.align > 0 {
		l.align = l.attrs.align // syzkaller lets it lower the alignment too
	}
	if l.attrs.varlen {
		l.size, l.varies = 0, true
	}
	switch {
	case l.attrs.size == 0 && l.varies && from != own:
		l.padTo = l.attrs.align // syzkaller adds no other padding after a field that varies
	case l.attrs.size == 0:
		l.size = roundUp(l.size, l.align)
	case l.varies:
		return errors.New("unsupported construct: a size for a struct whose last field varies")
	case l.attrs.size < l.size:
		return fmt.Errorf("the fields of %s take %d bytes, more than size[%d]", l.Name, l.size, l.attrs.size)
	default:
		l.size = l.attrs.size
	}
	if l.size > maxSize {
		return errTooLarge
	}
	return nil
}

// start gives the bit at which a field of this extent starts, if the one before it ends at the bit end.
// A bit field follows at once, if it then lies within one aligned number of its size.
func (e extent) start(end int) int {
	if e.bits > 0 && end%(8*e.align)+e.bits <= 8*e.size {
		return end
	}
	return roundUp(end, 8*e.align)
}

func bytesFor(bits int) int { return (bits + 7) / 8 }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
