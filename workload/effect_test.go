package workload

import (
	"slices"
	"strings"
	"testing"
)

func TestModifies(t *testing.T) {
	var passive []Verb
	for verb := range rows {
		if !(Op{Verb: verb}).Modifies() {
			passive = append(passive, verb)
		}
	}
	slices.Sort(passive)
	want := []Verb{Close, Crash, Dropcaches, Fail, Fdatasync, Freeze, Fsync, Hold, Msync, Read, Reconfigure, Remount, Settle,
		Sync, Syncrange, Thaw, Wait, Writeback}
	if !slices.Equal(passive, want) || !(Op{Verb: Ioctl}).Modifies() {
		t.Errorf("got %v, want %v", passive, want)
	}
}

func TestExamplesEndWithTheirVerb(t *testing.T) {
	var without []Verb
	for _, verb := range Verbs() {
		lines := verb.Example("name")
		if lines == nil {
			without = append(without, verb)
			continue
		}
		if ops := mustParse(t, strings.Join(lines, "\n")); ops[len(ops)-1].Verb != verb {
			t.Errorf("the example of %s is %q", verb, lines)
		}
	}
	// spec check tries a verb by its example, and has trials of its own for these.
	want := []Verb{Atomicwrite, Falloc, Freeze, Thaw, Settle, Remount, Reconfigure, Crash, Fail, Fill,
		Open, Tmpfile, Linkfd, Close, Hold, Wait}
	if !slices.Equal(without, want) {
		t.Errorf("%v have no example, want %v", without, want)
	}
}

func TestPatternNeverChanges(t *testing.T) {
	for _, c := range []struct {
		op    Op
		index int
		block int64
		want  [8]byte
	}{
		{Op{}, 0, 0, [8]byte{38, 39, 60, 102, 152, 174, 200, 234}},
		{Op{}, 255, 256, [8]byte{39, 40, 90, 156, 231, 26, 84, 170}},
		{Op{HasFill: true}, 3, 4, [8]byte{}},
		{Op{HasFill: true, Fill: 7}, 3, 4, [8]byte{7, 7, 7, 7, 7, 7, 7, 7}},
	} {
		if got := c.op.Pattern(c.index, c.block); got != c.want {
			t.Errorf("Pattern(%d, %d) = %v, want %v", c.index, c.block, got, c.want)
		}
	}
}

func TestPatternsDiffer(t *testing.T) {
	var op Op
	seen := map[[8]byte]bool{}
	for _, first := range []int64{0, 255*255 - 150, 1 << 28} {
		for index := range 300 {
			for block := first; block < first+300; block++ {
				p, nextOp, nextBlock := op.Pattern(index, block), op.Pattern(index+1, block), op.Pattern(index, block+1)
				for k := range p {
					if p[k] == 0 || p[k] == nextOp[k] || p[k] == nextBlock[k] {
						t.Fatalf("Pattern(%d, %d) = %v, with neighbours %v and %v", index, block, p, nextOp, nextBlock)
					}
				}
				if seen[p] {
					t.Fatalf("Pattern(%d, %d) repeats an earlier one", index, block)
				}
				seen[p] = true
			}
		}
	}
}
