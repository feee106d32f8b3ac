package tree

import "testing"

func TestStatesCountInDigestAndDiff(t *testing.T) {
	with := func(states map[string]uint64) *Tree {
		return &Tree{Root: "r", Inodes: map[ID]*Inode{"r": {Attributes: Attributes{Type: Directory, States: states}}}}
	}
	plain, flagged := with(nil), with(map[string]uint64{"inode flags": 0x10})
	if plain.Digest() == flagged.Digest() || plain.Digest() != with(map[string]uint64{}).Digest() {
		t.Error("the digest must depend on the states that are set, and on no others")
	}
	if got := Diff(flagged, plain); len(got) != 1 || got[0] != (Difference{".", "inode flags", "0x10", "0x0"}) {
		t.Errorf("got %v", got)
	}
}
