package generator

import (
	"cmp"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// largeScale takes a range past the sizes at which extents are split and compressed.
const largeScale = 16

// A focus is what one workload is heavy in. A bug needs several operations of a
// few kinds, which an even mix of all kinds seldom brings together.
type focus struct {
	verbs []weighted[workload.Verb]
	large bool

	ioctls       []weighted[specs.Ioctl]
	ioctlPercent int // of the proposals for a change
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
	switch f.ioctls = b.ioctlWeights(); {
	case len(f.ioctls) == 0:
	case total == 0:
		f.ioctlPercent = 60
	default:
		f.ioctlPercent = pick(b.random, 0, 0, 10, 25, 45, 65)
	}
	return f
}

// ioctlWeights favours one call, and those that have to do with it.
func (b *builder) ioctlWeights() (weights []weighted[specs.Ioctl]) {
	for _, name := range sortedKeys(b.from.calls) {
		if decl := b.from.calls[name]; b.from.uses[name] == wanted {
			weights = append(weights, weighted[specs.Ioctl]{decl, max(decl.Weight, 1)})
		}
	}
	if len(weights) == 0 {
		return nil
	}
	favourite := pickWeighted(b.random, weights)
	for i, w := range weights {
		if related(w.value, favourite) {
			weights[i].weight *= len(weights)
		}
	}
	return weights
}

func related(a, b specs.Ioctl) bool {
	volume := volumeOf(a)
	return volume != "" && volume == volumeOf(b) ||
		slices.ContainsFunc(append([]string{a.Name}, a.After...), func(name string) bool {
			return name == b.Name || slices.Contains(b.After, name)
		})
}

// volumeOf gives the kind of volume that a call makes, removes or is issued on, or "".
func volumeOf(decl specs.Ioctl) string {
	if slices.Contains([]string{anyFile, plainFile, anyDir, rootDir}, decl.On) {
		return cmp.Or(decl.Makes, decl.Removes)
	}
	return decl.On
}
