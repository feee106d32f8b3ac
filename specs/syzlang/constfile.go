package syzlang

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

const (
	// Arch is syzkaller's name for the architecture of the guests.
	Arch = "amd64"
	// undefined stands for the value of a constant that an architecture lacks.
	undefined = "???"
)

// parseConstants reads the values for Arch from a .const file, such as:
//
//	arches = amd64, arm, s390x
//	A = 1
//	B = 2, arm:s390x:3
//	C = amd64:???, arm:s390x:4
//
// A value without architectures holds for all others of the first line. An error is a *workload.Error.
func parseConstants(file, text string) (map[string]uint64, error) {
	values := map[string]uint64{}
	seen := map[string]bool{}
	covered := true // by a value without architectures
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		name, list, assigns := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		var err error
		switch {
		case name == "" && !assigns:
			continue
		case !assigns || !isName(name):
			err = errors.New("syntax error: expected NAME = VALUE")
		case seen[name]:
			err = fmt.Errorf("%s is given twice", name)
		case name == "arches":
			covered = slices.Contains(splitTrimmed(list, ","), Arch)
		default:
			var defined bool
			if values[name], defined, err = valueForArch(list, covered); !defined {
				delete(values, name)
			}
		}
		if err != nil {
			return nil, &workload.Error{File: file, Line: i + 1, Cause: err}
		}
		seen[name] = true
	}
	return values, nil
}

func valueForArch(list string, covered bool) (value uint64, defined bool, err error) {
	named, defaults := false, 0
	for _, item := range splitTrimmed(list, ",") {
		words := splitTrimmed(item, ":")
		arches, text := words[:len(words)-1], words[len(words)-1]
		var n uint64
		if text == "" {
			return 0, false, errors.New("syntax error: a value is missing")
		} else if text != undefined {
			if n, err = parseNumber(text); err != nil {
				return 0, false, err
			}
		}
		if len(arches) == 0 {
			defaults++
		}
		if slices.Contains(arches, Arch) || len(arches) == 0 && covered && !named {
			value, defined, named = n, text != undefined, len(arches) > 0
		}
	}
	if defaults > 1 {
		return 0, false, errors.New("more than one value has no architecture")
	}
	return value, defined, nil
}

func splitTrimmed(text, separator string) []string {
	parts := strings.Split(text, separator)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}
