package specs

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Expand gives the words that follow "ioctl" in the long spelling of op: the name,
// the file and the fields. It gives nil unless op is an ioctl or short name of this spec.
func (s *Spec) Expand(op workload.Op) []workload.Word {
	if op.Call == nil {
		return nil
	}
	words := op.Call.Words()
	if len(words) == 0 {
		return nil
	}
	args := words[1:]
	if words[0] != workload.Word(workload.Ioctl) {
		short := s.operation(string(words[0]))
		if short == nil {
			return nil
		}
		args, _ = short.expand(args) // nil for another spec's short name of the same spelling
	}
	if len(args) < 2 || s.ioctls.Call(string(args[0])) == nil {
		return nil
	}
	args[0] = workload.Word(s.ioctls.Call(string(args[0])).Name)
	return args
}

// Spell is the inverse of Expand. It uses a short name if one makes the very same call.
func (s *Spec) Spell(args []workload.Word) (workload.Op, error) {
	long, err := workload.ReadIoctl(slices.Concat([]workload.Word{workload.Word(workload.Ioctl)}, args), s.Ioctls())
	if err != nil {
		return workload.Op{}, err
	}
	for _, table := range s.doc.Operations {
		if !strings.EqualFold(table.Call[0], string(args[0])) {
			continue
		}
		short, err := workload.ReadIoctl(table.guess(args), s.Ioctls())
		if err == nil && sameCall(short, long) {
			return short, nil
		}
	}
	return long, nil
}

// ShortFor gives the declared name of the ioctl that a short name stands for, or "".
func (s *Spec) ShortFor(name string) string {
	if short := s.operation(name); short != nil {
		return s.ioctls.Call(short.Call[0]).Name
	}
	return ""
}

func sameCall(a, b workload.Op) bool {
	one, other := *a.Call, *b.Call
	one.Text, other.Text = "", ""
	return a.Path == b.Path && a.Handle == b.Handle && reflect.DeepEqual(one, other)
}

// guess spells the words that follow "ioctl" with this short name. It may mean something else.
func (o *operationTable) guess(args []workload.Word) []workload.Word {
	parts := map[string]string{} // by placeholder
	for i, template := range o.Call {
		match := placeholder.FindString(template)
		prefix := strings.TrimSuffix(template, match)
		if i == 1 {
			parts[match] = string(args[1])
			continue
		}
		for _, field := range args[2:] {
			if value, ok := strings.CutPrefix(string(field), prefix); ok {
				parts[match] = value
			}
		}
	}
	words := []workload.Word{workload.Word(o.Name)}
	for _, arg := range o.Args {
		whole, ok := parts["{"+arg+"}"]
		if !ok {
			whole = path.Join(parts["{parent "+arg+"}"], parts["{base "+arg+"}"])
		}
		words = append(words, workload.Word(whole))
	}
	for _, s := range o.Switches {
		if slices.Contains(args[2:], workload.Word(s.Field)) {
			words = append(words, workload.Word(s.Word))
		}
	}
	return words
}
