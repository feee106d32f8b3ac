package tree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Aspect is the respect in which two trees differ at a path.
type Aspect string

// The aspects, other than the name of an attribute.
const (
	Missing  Aspect = "missing"
	Extra    Aspect = "extra"
	Contents Aspect = "contents"
)

// Difference is one way in which a tree differs from another.
type Difference struct {
	Path      string
	Aspect    Aspect
	Want, Got string
}

// Diff lists how got differs from want, in the order of want's names and then of got's extra ones.
// It is empty exactly when their digests are equal.
func Diff(want, got *Tree) []Difference {
	var diffs []Difference
	wanted, found := maps.Collect(want.Names()), maps.Collect(got.Names())
	compared := map[[2]ID]bool{}
	firstWanted, firstFound := map[ID]string{}, map[ID]string{} // among the names that both have
	for name, id := range want.Names() {
		other, ok := found[name]
		if !ok {
			diffs = append(diffs, Difference{name, Missing, "a " + string(want.Inodes[id].Type), "no such name"})
			continue
		}
		if w, g := firstWanted[id], firstFound[other]; w != g {
			diffs = append(diffs, Difference{name, "inode", sharedWith(w), sharedWith(g)})
		}
		firstWanted[id], firstFound[other] = cmp.Or(firstWanted[id], name), cmp.Or(firstFound[other], name)
		if pair := [2]ID{id, other}; !compared[pair] {
			compared[pair] = true
			diffs = append(diffs, diffInodes(name, want.Inodes[id], got.Inodes[other])...)
		}
	}
	for name, id := range got.Names() {
		if _, ok := wanted[name]; !ok {
			diffs = append(diffs, Difference{name, Extra, "no such name", "a " + string(got.Inodes[id].Type)})
		}
	}
	return diffs
}

func sharedWith(earlier string) string {
	if earlier == "" {
		return "not that of any earlier name"
	}
	return fmt.Sprintf("that of %q", earlier)
}

func diffInodes(name string, want, got *Inode) []Difference {
	var diffs []Difference
	compare := func(aspect Aspect, want, got string) {
		if want != got {
			diffs = append(diffs, Difference{name, aspect, want, got})
		}
	}
	compare("mode", fmt.Sprintf("%#o", want.Mode), fmt.Sprintf("%#o", got.Mode))
	compare("owner", fmt.Sprint(want.UID, ":", want.GID), fmt.Sprint(got.UID, ":", got.GID))
	compare("size", fmt.Sprint(want.Size), fmt.Sprint(got.Size))
	compare("link count", fmt.Sprint(want.Links), fmt.Sprint(got.Links))
	compare("link target", fmt.Sprintf("%q", want.Target), fmt.Sprintf("%q", got.Target))
	compare("device number", DeviceNumber(want.Rdev), DeviceNumber(got.Rdev))
	compare("extended attributes", fmt.Sprintf("%q", want.Xattrs), fmt.Sprintf("%q", got.Xattrs))
	if !maps.Equal(want.Global, got.Global) {
		compare("state of the file system", fmt.Sprintf("%q", want.Global), fmt.Sprintf("%q", got.Global))
	}
	for _, key := range KeysOfBoth(want.States, got.States) {
		compare(Aspect(key), fmt.Sprintf("%#x", want.States[key]), fmt.Sprintf("%#x", got.States[key]))
	}
	for _, b := range slices.Concat(want.Blocks, got.Blocks) {
		if w, g := want.Block(b.Index), got.Block(b.Index); w.Sum != g.Sum {
			compare(Contents, w.String(), g.String())
			break
		}
	}
	return diffs
}

// KeysOfBoth returns, in order, the keys that are in either map.
func KeysOfBoth[A, B any](a map[string]A, b map[string]B) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Block returns the block at an index, which is all zeros in a hole.
func (n *Inode) Block(index int64) Block {
	byIndex := func(b Block, index int64) int { return cmp.Compare(b.Index, index) }
	i, ok := slices.BinarySearchFunc(n.Blocks, index, byIndex)
	if ok {
		return n.Blocks[i]
	}
	return Block{Index: index}
}

// String says where the block lies and, in short, what it holds.
func (b Block) String() string {
	switch {
	case b.Zero():
		return fmt.Sprintf("zeros in the block at offset %d", b.Index*BlockSize)
	case len(b.Pattern) == period:
		return fmt.Sprintf("%x repeated in the block at offset %d", b.Pattern, b.Index*BlockSize)
	}
	return fmt.Sprintf("data with SHA-256 %x… in the block at offset %d", b.Sum[:6], b.Index*BlockSize)
}
