package specs

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// Shorten respells the words of a line, "ioctl NAME F FIELD=VALUE...", with a
// short name that makes the same call. It returns words if there is none.
func (s *Spec) Shorten(words []workload.Word) []workload.Word {
	if len(words) == 0 || words[0] != workload.Word(workload.Ioctl) {
		return words
	}
	want, err := s.buildIoctl(words[1:])
	if err != nil {
		return words
	}
	for _, o := range s.doc.Operations {
		args := o.guess(words[1:])
		long, err := o.expand(args)
		if err != nil {
			continue
		}
		if got, err := s.buildIoctl(long); err == nil && reflect.DeepEqual(got, want) {
			return append([]workload.Word{workload.Word(o.Name)}, args...)
		}
	}
	return words
}

// guess gives the arguments that would expand to words, if any do.
func (o *operationTable) guess(words []workload.Word) []workload.Word {
	parts := map[string]string{} // by placeholder
	for i, template := range o.Call {
		at := placeholder.FindStringIndex(template)
		if at == nil {
			continue
		}
		candidates := words[2:]
		if i == 1 {
			candidates = words[1:2]
		}
		for _, word := range candidates {
			if text, ok := strings.CutPrefix(string(word), template[:at[0]]); ok {
				parts[template[at[0]:at[1]]] = text
			}
		}
	}
	var args []workload.Word
	for _, name := range o.Args {
		text, whole := parts["{"+name+"}"]
		if !whole {
			text = path.Join(parts["{parent "+name+"}"], parts["{base "+name+"}"])
		}
		args = append(args, workload.Word(text))
	}
	for _, s := range o.Switches {
		if slices.Contains(words, workload.Word(s.Field)) {
			args = append(args, workload.Word(s.Word))
		}
	}
	return args
}
