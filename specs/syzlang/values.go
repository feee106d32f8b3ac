package syzlang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// values is what a workload sets in an argument, as a tree: a.b=1 is the child b of the child a.
// A nil *values sets nothing.
type values struct {
	name     string // in full, with dots
	text     string
	hasText  bool
	children map[string]*values
}

func parseValues(words []workload.Word) (*values, error) {
	root := &values{}
	for _, word := range words {
		name, text, ok := strings.Cut(string(word), "=")
		if !ok || name == "" || strings.Count(name, ".") > maxDepth {
			return nil, fmt.Errorf("%.40q is not FIELD=VALUE", word)
		}
		v := root
		for part := range strings.SplitSeq(name, ".") {
			if v.children == nil {
				v.children = map[string]*values{}
			}
			if v.children[part] == nil {
				v.children[part] = &values{name: strings.TrimPrefix(v.name+"."+part, ".")}
			}
			v = v.children[part]
		}
		if v.hasText {
			return nil, fmt.Errorf("%.40q is set twice", name)
		}
		v.text, v.hasText = text, true
	}
	return root, nil
}

func (v *values) child(name string) *values {
	if v == nil {
		return nil
	}
	return v.children[name]
}

func (v *values) childNames() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(v.children))
}

// only checks that v sets nothing but the named parts.
func (v *values) only(names []string) error {
	if v != nil && v.hasText {
		return fmt.Errorf("%s has parts; set one of %v, as in %s.%s=", v.name, names, v.name, names[0])
	}
	for _, name := range v.childNames() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown field %.40q; there are %v", v.children[name].name, names)
		}
	}
	return nil
}

// leaf checks that v has no parts.
func (v *values) leaf() error {
	if names := v.childNames(); len(names) > 0 {
		return fmt.Errorf("unknown field %.40q; %s has no parts", v.children[names[0]].name, v.name)
	}
	return nil
}

// bytes reads binary data, or text that stands for its own bytes.
func (v *values) bytes() (string, error) {
	if err := v.leaf(); err != nil {
		return "", err
	}
	data, err := workload.Word(v.text).Bytes()
	if err != nil {
		return "", fmt.Errorf("%s: %w", v.name, err)
	}
	return string(data), nil
}

// number reads numbers and constants joined by "|". It is 0 for a nil v.
func (v *values) number(constants constants, bits int) (uint64, error) {
	if err := v.leaf(); v == nil || err != nil {
		return 0, err
	}
	var sum uint64
	for term := range strings.SplitSeq(v.text, "|") {
		n, ok := constants.find(term)
		if !ok {
			if isName(term) {
				return 0, fmt.Errorf("%s: unknown constant %.60q", v.name, term)
			}
			digits, negative := strings.CutPrefix(term, "-")
			var err error
			if n, err = workload.Word(digits).Number(); err != nil {
				return 0, fmt.Errorf("%s: %w", v.name, err)
			}
			if negative {
				n = -n
			}
		}
		sum |= n
	}
	if !fits(sum, bits) {
		return 0, fmt.Errorf("%s: %.40q does not fit in %d bits", v.name, v.text, bits)
	}
	return sum, nil
}
