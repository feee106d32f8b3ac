package syzlang

import "fmt"

// value resolves a number or a constant.
func (r *resolver) value(e expr) (uint64, error) {
	if !e.plain() || isString(e.head) {
		return 0, fmt.Errorf("expected a number or a constant at %.40s", e.head)
	}
	if isNumber(e.head) {
		return parseNumber(e.head)
	}
	value, ok := r.constantsOf(e.source).find(e.head)
	switch {
	case ok:
		return value, nil
	case e.origin == imported:
		return 0, fmt.Errorf("no .const file has a value of %s for %s", e.head, Arch)
	}
	return 0, fmt.Errorf("unknown constant %s; give its value with define, "+
		"or put its .const file beside a file that was written for syzkaller", e.head)
}

// span resolves MIN:MAX, or one value that is both.
func (r *resolver) span(e expr) (low, high uint64, err error) {
	if len(e.parts) > 1 || e.args != nil {
		return 0, 0, fmt.Errorf("expected MIN:MAX at %.40s", e.head)
	}
	low, err = r.value(expr{position: e.position, head: e.head})
	if err != nil || e.parts == nil {
		return low, low, err
	}
	high, err = r.value(e.parts[0])
	return low, high, err
}

// items lists the members of a set, with those of the sets that it names. There is at least one.
func (r *resolver) items(set *decl) (items []expr) {
	seen := map[*decl]bool{}
	var add func(*decl)
	add = func(d *decl) {
		seen[d] = true
		for _, e := range d.exprs {
			_, isConstant := r.constantsOf(e.source).find(e.head)
			if inner := r.set(e); inner == nil || isConstant {
				items = append(items, e)
			} else if !seen[inner] {
				add(inner)
			}
		}
	}
	add(set)
	if len(items) == 0 {
		return set.exprs // it names only itself, which is no value
	}
	return items
}

// flagValues resolves a set of numbers. Flags only guide the generator, so an imported file may lack some or all.
func (r *resolver) flagValues(name expr) ([]Constant, error) {
	set := r.set(name)
	if set == nil && name.origin == imported {
		r.omit(name, "no file here declares this set of flags, so its fields are plain numbers")
		return nil, nil
	} else if set == nil {
		return nil, fmt.Errorf("unknown set of flags %s", name.head)
	}
	var values []Constant
	for _, e := range r.items(set) {
		value, err := r.value(e)
		switch {
		case err != nil && e.origin == imported && isName(e.head):
			r.omit(e, "no .const file has a value of this flag for "+Arch)
		case err != nil:
			return nil, e.locate(err)
		case isNumber(e.head):
			values = append(values, Constant{Value: value})
		default:
			values = append(values, Constant{e.head, value})
		}
	}
	return values, nil
}

// texts resolves a literal, or a set of them. binary says that one is written in hexadecimal.
func (r *resolver) texts(name expr) (texts []string, binary bool, err error) {
	items := []expr{name}
	if set := r.set(name); set != nil {
		items = r.items(set)
	} else if !isString(name.head) {
		return nil, false, fmt.Errorf("unknown set of strings %s", name.head)
	}
	for _, e := range items {
		if !isString(e.head) || !e.plain() {
			return nil, false, fmt.Errorf("%.40s in %.40s is not a string", e.head, name.head)
		}
		text, _ := parseString(e.head) // the scanner has checked it
		texts = append(texts, text)
		binary = binary || e.head[0] == '`'
	}
	return texts, binary, nil
}
