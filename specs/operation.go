package specs

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

var (
	// placeholder matches {ARG}, {parent ARG} and {base ARG}.
	placeholder   = regexp.MustCompile(`\{(?:(parent|base) )?([^{}]*)\}`)
	operationName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
)

func (o *operationTable) usage() string {
	words := append([]string{o.Name}, o.Args...)
	for _, s := range o.Switches {
		words = append(words, "["+s.Word+"]")
	}
	return strings.Join(words, " ")
}

// expand turns the arguments of a short name into the words that follow "ioctl".
func (o *operationTable) expand(args []workload.Word) ([]workload.Word, error) {
	if len(args) < len(o.Args) {
		return nil, fmt.Errorf("%s is missing from %q", o.Args[len(args)], o.usage())
	}
	templates := slices.Clone(o.Call)
	for _, extra := range args[len(o.Args):] {
		i := slices.IndexFunc(o.Switches, func(s switchTable) bool { return strings.EqualFold(s.Word, string(extra)) })
		if i < 0 {
			return nil, fmt.Errorf("%.40q does not belong in %q", extra, o.usage())
		}
		templates = append(templates, o.Switches[i].Field)
	}
	words := make([]workload.Word, len(templates))
	for i, template := range templates {
		var failure error
		words[i] = workload.Word(placeholder.ReplaceAllStringFunc(template, func(match string) string {
			m := placeholder.FindStringSubmatch(match)
			text, err := pathPart(m[1], args[slices.Index(o.Args, m[2])])
			if err != nil {
				failure = fmt.Errorf("%s %s: %w", o.Name, m[2], err)
			}
			return text
		}))
		if failure != nil {
			return nil, failure
		}
	}
	return words, nil
}

func pathPart(part string, arg workload.Word) (string, error) {
	if part == "" {
		return string(arg), nil
	}
	p, handle, err := arg.File()
	switch {
	case err != nil:
		return "", err
	case handle != "":
		return "", errors.New("a handle cannot stand here")
	case p == ".":
		return "", errors.New("the root cannot stand here")
	case part == "base":
		return path.Base(string(p)), nil
	}
	// The prefix keeps a folder named @x from being read as a handle.
	return "./" + path.Dir(string(p)), nil
}

func (o *operationTable) validate(earlier []operationTable, ioctls *syzlang.Description) error {
	switch {
	case !operationName.MatchString(o.Name):
		return fmt.Errorf("the operation's name %q is not a lower-case word", o.Name)
	case workload.IsReserved(o.Name) ||
		slices.ContainsFunc(earlier, func(e operationTable) bool { return e.Name == o.Name }):
		return fmt.Errorf("there is already an operation called %s", o.Name)
	case len(o.Call) < 2:
		return fmt.Errorf("%s: call must give an ioctl and the file that it is issued on", o.Name)
	}
	decl := ioctls.Call(o.Call[0])
	if decl == nil {
		return fmt.Errorf("%s: %w", o.Name, undescribed(ioctls, o.Call[0]))
	}
	// Try the call bare and with each switch. "1" does for a path, a name and a number.
	trial := slices.Repeat([]workload.Word{"1"}, len(o.Args))
	templates := slices.Clone(o.Call)
	for _, s := range o.Switches {
		templates = append(templates, s.Field)
	}
	for _, template := range templates {
		for _, m := range placeholder.FindAllStringSubmatch(template, -1) {
			if !slices.Contains(o.Args, m[2]) {
				return fmt.Errorf("%s: %s names none of its args", o.Name, m[0])
			}
		}
	}
	if err := o.try(decl, trial); err != nil {
		return err
	}
	for _, s := range o.Switches {
		if err := o.try(decl, append(slices.Clone(trial), workload.Word(s.Word))); err != nil {
			return err
		}
	}
	return nil
}

func (o *operationTable) try(decl *syzlang.Call, args []workload.Word) error {
	words, err := o.expand(args)
	if err != nil {
		return err
	}
	_, _, err = words[1].File()
	if err == nil {
		_, err = decl.Encode(words[2:])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.Name, err)
	}
	return nil
}
