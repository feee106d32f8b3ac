package generator

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// largeScale takes a range past the sizes at which extents are split and compressed.
const largeScale = 16

// A focus is what one workload is heavy in. A bug needs several operations of a
// few kinds, which an even mix of all kinds seldom brings together.
type focus struct {
	verbs []weighted[workload.Verb]
	large bool
}

func (b *builder) newFocus() focus {
	theme := pick(b.random,
		"",
		"mkdir link unlink rename",
		"mkdir rmdir rename exchange creat",
		"link unlink rename truncate write",
		"open link unlink mkdir",
		"open tmpfile linkfd close unlink rmdir rename write",
		"write dwrite mwrite append truncate falloc clone copy",
		"setxattr removexattr chmod chown link rename",
	)
	f := focus{large: b.chance(6)}
	total := 0
	for _, w := range b.changes() {
		if b.from.uses[string(w.value)] != wanted {
			continue
		}
		if slices.Contains(words(theme), string(w.value)) {
			w.weight = 8 * max(w.weight, 25)
		}
		f.verbs, total = append(f.verbs, w), total+w.weight
	}
	for _, w := range b.changes() {
		if b.from.uses[string(w.value)] == needed {
			f.verbs = append(f.verbs, weighted[workload.Verb]{w.value, 1 + total/10})
		}
	}
	return f
}
