package tree

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// sample has two files that look alike, each under two names. Its IDs start with prefix.
func sample(prefix ID) *Tree {
	file := func() *Inode {
		return &Inode{Links: 2, Blocks: []Block{filled(1, 'a')},
			Attributes: Attributes{Type: File, Mode: 0o100644, Size: 3 * BlockSize, Xattrs: map[string]string{"user.k": "v"}}}
	}
	dir := func(entries map[string]ID) *Inode {
		return &Inode{Attributes: Attributes{Type: Directory, Mode: 0o40755}, Links: 2, Entries: entries}
	}
	return &Tree{Root: prefix + "root", Inodes: map[ID]*Inode{
		prefix + "root": dir(map[string]ID{"a": prefix + "one", "b": prefix + "two", "d": prefix + "dir", "s": prefix + "link"}),
		prefix + "dir":  dir(map[string]ID{"x": prefix + "one", "y": prefix + "two"}),
		prefix + "link": {Attributes: Attributes{Type: Symlink, Mode: 0o120777, Target: "a"}, Links: 1},
		prefix + "one":  file(),
		prefix + "two":  file(),
	}}
}

func filled(index int64, b byte) Block {
	block := NewBlock(index, bytes.Repeat([]byte{b}, BlockSize))
	block.Seal()
	return block
}

type inodes = map[ID]*Inode

// An edit changes sample(""). want lists the paths and aspects that then differ.
type edit struct {
	name, want string
	apply      func(inodes)
}

func edits() []edit {
	return []edit{
		{"mode", "[a: mode]", func(n inodes) { n["one"].Mode = 0o100600 }},
		{"mode of the root", "[.: mode]", func(n inodes) { n["root"].Mode = 0o40700 }},
		{"type", "[s: mode]", func(n inodes) { n["link"].Type, n["link"].Mode = Special, 0o10777 }},
		{"user", "[a: owner]", func(n inodes) { n["one"].UID = 1 }},
		{"group", "[a: owner]", func(n inodes) { n["one"].GID = 1 }},
		{"size", "[a: size]", func(n inodes) { n["one"].Size = 2 * BlockSize }},
		{"links", "[a: link count]", func(n inodes) { n["one"].Links = 3 }},
		{"target", "[s: link target]", func(n inodes) { n["link"].Target = "b" }},
		{"device number", "[s: device number]", func(n inodes) { n["link"].Rdev = 0x103 }},
		{"xattr value", "[a: extended attributes]", func(n inodes) { n["one"].Xattrs = map[string]string{"user.k": ""} }},
		{"xattr boundary", "[a: extended attributes]", func(n inodes) { n["one"].Xattrs = map[string]string{"user.kv": ""} }},
		{"no xattr", "[a: extended attributes]", func(n inodes) { n["one"].Xattrs = nil }},
		{"data", "[a: contents]", func(n inodes) { n["one"].Blocks = []Block{filled(1, 'b')} }},
		{"data moved", "[a: contents]", func(n inodes) { n["one"].Blocks = []Block{filled(2, 'a')} }},
		{"hole filled", "[a: contents]", func(n inodes) { n["one"].Blocks = []Block{filled(0, 'a'), filled(1, 'a')} }},
		{"hole punched", "[a: contents]", func(n inodes) { n["one"].Blocks = nil }},
		{"name gone", "[a: missing]", func(n inodes) { delete(n["root"].Entries, "a") }},
		{"name added", "[d/z: extra]", func(n inodes) { n["dir"].Entries["z"] = "link" }},
		{"cycle", "[d/up: extra]", func(n inodes) { n["dir"].Entries["up"] = "root" }},
		{"links crossed", "[d/x: inode d/y: inode]", func(n inodes) { n["dir"].Entries["x"], n["dir"].Entries["y"] = "two", "one" }},
		{"inodes merged", "[b: inode d/y: inode]", func(n inodes) { n["root"].Entries["b"] = "one" }},

		{"inode number", "[]", func(n inodes) { n["one"].Number = 7 }},
		{"reserved space", "[]", func(n inodes) { n["one"].Reserved = []Range{{1 << 20, 2 << 20}} }},
		{"extents", "[]", func(n inodes) { n["one"].Plain = []Extent{{1, 99, 1}} }},
		{"only the sum kept", "[]", func(n inodes) { n["two"].Blocks[0].Pattern = nil }},
		{"empty set of xattrs", "[]", func(n inodes) { n["dir"].Xattrs = map[string]string{} }},
		{"inode with no name", "[]", func(n inodes) { n["orphan"] = &Inode{} }},
	}
}

func TestDigestAndDiffCoverContentsButNotLayout(t *testing.T) {
	for _, e := range edits() {
		t.Run(e.name, func(t *testing.T) {
			want, got := sample("other "), sample("")
			e.apply(got.Inodes)
			var diffs []string
			for _, d := range Diff(want, got) {
				diffs = append(diffs, d.Path+": "+string(d.Aspect))
			}
			if same := want.Digest() == got.Digest(); fmt.Sprint(diffs) != e.want || same != (e.want == "[]") {
				t.Errorf("Diff = %v, equal digests = %t; want %s", diffs, same, e.want)
			}
		})
	}
}

func TestDiffIsEmptyExactlyForEqualDigests(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		some := rapid.SliceOfN(rapid.IntRange(0, len(edits())-1), 0, 3)
		shared := some.Draw(t, "edits of both")
		var trees []*Tree
		for range 8 {
			tree := sample("")
			for _, i := range slices.Concat(shared, some.Draw(t, "edits")) {
				edits()[i].apply(tree.Inodes)
			}
			tree.Inodes["dir"].Entries["y"] = rapid.SampledFrom([]ID{"one", "two"}).Draw(t, "d/y")
			trees = append(trees, tree)
		}
		for _, a := range trees {
			digest := a.Digest()
			for _, b := range trees {
				if diffs := Diff(a, b); (len(diffs) == 0) != (digest == b.Digest()) {
					t.Fatalf("Diff = %v for the digests %s and %s", diffs, digest, b.Digest())
				}
			}
		}
	})
}

func TestDiffSaysWhatWasWantedAndFound(t *testing.T) {
	got := sample("")
	got.Faults = []Fault{{Call: "read", Path: "a", Errno: syscall.EIO}}
	got.Inodes["one"].Blocks = nil
	got.Inodes["dir"].Entries = map[string]ID{"x": "one", "y": "one", "z": "link"}
	delete(got.Inodes["root"].Entries, "s")
	const contents, zeros = "6161616161616161 repeated in the block at offset 4096", "zeros in the block at offset 4096"
	want := []Difference{
		{"a", Contents, contents, zeros},
		{"d/y", "inode", `that of "b"`, `that of "a"`},
		{"d/y", Contents, contents, zeros},
		{"s", Missing, "a symbolic link", "no such name"},
		{"d/z", Extra, "no such name", "a symbolic link"},
	}
	if diffs := Diff(sample(""), got); !slices.Equal(diffs, want) {
		t.Errorf("got %q, want %q", diffs, want)
	}
}

func TestNamesAreOrderedAndCanStop(t *testing.T) {
	want := []string{".", "a", "b", "d", "d/x", "d/y", "s"}
	for n := 1; n <= len(want); n++ {
		var got []string
		sample("").Names()(func(name string, _ ID) bool {
			got = append(got, name)
			return len(got) < n
		})
		if !slices.Equal(got, want[:n]) {
			t.Errorf("got %q, want %q", got, want[:n])
		}
	}
}
