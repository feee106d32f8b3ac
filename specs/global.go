package specs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
)

// GlobalState is a state that belongs to the whole file system, such as its label or its list of subvolumes.
type GlobalState struct {
	Name string
	// If, unless it is nil, answers 0 while the state has no value. It spares running Program.
	If *Query
	// The value is the answer of Query, or comes from the lines of Program's output that match Lines.
	Query   *Query
	Program []string
	Lines   string
}

// Items adds to items the values in the output of s.Program. Each matching line is an item, named
// by the first group of lines and with the others as its value. lines is s.Lines, compiled.
func (s GlobalState) Items(items map[string]string, lines *regexp.Regexp, output []string) {
	values := map[string][]string{}
	for _, line := range output {
		if match := lines.FindStringSubmatch(line); match != nil {
			value := "present"
			if len(match) > 2 {
				value = strings.Join(match[2:], " ")
			}
			values[match[1]] = append(values[match[1]], value)
		}
	}
	for key, all := range values {
		slices.Sort(all)
		items[s.Name+itemSeparator+key] = strings.Join(all, ", ")
	}
}

const itemSeparator = ": "

// GlobalStateOf returns the name of the state that an item belongs to.
func GlobalStateOf(item string) string {
	name, _, _ := strings.Cut(item, itemSeparator)
	return name
}

// resolveGlobal is for a table with file_system set.
func (t stateTable) resolveGlobal(ioctls *syzlang.Description) (s GlobalState, err error) {
	s = GlobalState{Name: t.Name, Program: slices.Clone(t.Run), Lines: string(t.Lines)}
	if err := t.validateGlobalKeys(); err != nil {
		return s, fmt.Errorf("the state %q: %w", t.Name, err)
	}
	if t.Ioctl != "" {
		if s.Query, err = t.query(ioctls); err != nil {
			return s, err
		}
	}
	s.If, err = t.If.query(ioctls)
	return s, err
}

func (t stateTable) validateGlobalKeys() error {
	switch {
	case strings.Contains(t.Name, itemSeparator):
		return fmt.Errorf("its name cannot hold %q", itemSeparator)
	case t.Mask|t.Opaque != 0:
		return errors.New("mask and opaque do not go with file_system")
	case (t.Run == nil) != (t.Lines == ""):
		return errors.New("run and lines go together")
	case t.Run != nil && t.Lines.compile().NumSubexp() == 0:
		return errors.New("lines needs a group that captures each item's name")
	}
	return ioctlOrProgram(t.Ioctl, t.Run)
}
