package tree

import (
	_ "crypto/sha256" // go-digest panics without it
	"fmt"
	"maps"
	"slices"

	"github.com/opencontainers/go-digest"
)

// Digest covers names, which of them share an inode, types, modes, owners, link counts, sizes,
// extended attributes, states, link targets, device numbers and contents. It does not depend
// on IDs or layout, so trees from different runs compare.
func (t *Tree) Digest() digest.Digest {
	d := digest.SHA256.Digester()
	h := d.Hash()
	firstName := map[ID]string{}
	for name, id := range t.Names() {
		if first, seen := firstName[id]; seen {
			fmt.Fprintf(h, "%q = %q\n", name, first)
			continue
		}
		firstName[id] = name
		n := t.Inodes[id]
		fmt.Fprintf(h, "%q %o %d:%d %d %d %q\n", name, n.Mode, n.UID, n.GID, n.Links, n.Size, n.Target)
		if n.Rdev != 0 {
			fmt.Fprintf(h, "d %x\n", n.Rdev)
		}
		for _, key := range slices.Sorted(maps.Keys(n.Xattrs)) {
			fmt.Fprintf(h, "x %q %q\n", key, n.Xattrs[key])
		}
		for _, key := range slices.Sorted(maps.Keys(n.States)) {
			fmt.Fprintf(h, "s %q %x\n", key, n.States[key])
		}
		for _, key := range slices.Sorted(maps.Keys(n.Global)) {
			fmt.Fprintf(h, "g %q %q\n", key, n.Global[key])
		}
		for _, b := range n.Blocks {
			fmt.Fprintf(h, "b %d %x\n", b.Index, b.Sum)
		}
	}
	return d.Digest()
}
