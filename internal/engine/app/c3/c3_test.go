package c3

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/guest/trace"
)

// treeOf takes names and contents in turn.
func treeOf(words ...string) (t trace.Tree) {
	for pair := range slices.Chunk(words, 2) {
		f := &trace.File{Path: pair[0]}
		f.Counts.Add([]byte(pair[1]))
		t = append(t, f)
	}
	return t
}

func TestC3(t *testing.T) {
	old, fresh, other := strings.Repeat("o", 100), strings.Repeat("n", 60), strings.Repeat("x", 500)
	var o Oracle
	o.Expect(treeOf("data", old, "other", other), "at first")
	o.Pass(treeOf("data", ""), "with no data")
	o.Pass(treeOf("data", old, "new", fresh, "other", other), "in between")
	o.Expect(treeOf("data", fresh, "other", other), "at last")
	for _, c := range []struct {
		name        string
		tree        trace.Tree
		missing     int64
		path, found string
	}{
		{"half a copy", treeOf("data", old, "new", fresh[:9], "other", other), 0, "", ""},
		{"under another name", treeOf("new", fresh, "other", other), 0, "", ""},
		{"below the threshold", treeOf("data", fresh[31:], "other", other), 0, "", ""},
		{"at the threshold", treeOf("data", fresh[32:], "other", other), 32, "data", "28 bytes"},
		{"zeros", treeOf("data", string(make([]byte, 60)), "other", other), 60, "data",
			"60 bytes, of which 60 are zeros"},
		{"a moved file is not blamed", treeOf("moved", other), 60, "data", "no such file"},
		{"nothing", nil, 560, "other", "no such file"},
	} {
		findings := o.Judge(c.tree)
		if c.missing == 0 && len(findings) == 0 {
			continue
		}
		if len(findings) != 1 || findings[0].Missing != c.missing || findings[0].Path != c.path ||
			findings[0].Found != c.found {
			t.Errorf("%s: got %+v, want %d bytes missing, and %q found at %q", c.name, findings, c.missing, c.found,
				c.path)
		}
	}
	if when, blind := o.Blind(); blind {
		t.Errorf("blind for the tree %s", when)
	}
}

func TestAnEmptyStartExcusesAllAndSaysSo(t *testing.T) {
	var o Oracle
	o.Expect(nil, "at first")
	o.Expect(treeOf("out", strings.Repeat("x", 99)), "at last")
	if when, blind := o.Blind(); !blind || when != "at first" || o.Judge(nil) != nil {
		t.Errorf("got %q, %t and %v", when, blind, o.Judge(nil))
	}
}

func TestOnlyLostBytesCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOfN(rapid.ByteMin(1), 0, 300).Draw(t, "data")
		var o Oracle
		o.Expect(treeOf("a", string(data)), "at first")
		lost := rapid.IntRange(0, len(data)).Draw(t, "lost")
		rest := rapid.Permutation(data).Draw(t, "order")[lost:]
		split := rapid.IntRange(0, len(rest)).Draw(t, "split")
		findings := o.Judge(treeOf("a", string(rest[:split]), "b", string(rest[split:])))
		reported := len(findings) > 0
		if reported != (lost >= Threshold) || reported && findings[0].Missing != int64(lost) {
			t.Fatalf("%d bytes are lost, and the findings are %+v", lost, findings)
		}
	})
}

func TestZerosAreNoData(t *testing.T) {
	room, text := string(make([]byte, 1000)), strings.Repeat("x", 500)
	var o Oracle
	o.Expect(treeOf("log", room), "at first")
	o.Expect(treeOf("log", text+room[500:]), "at last")
	if findings := o.Judge(treeOf("log", text[:250]+room[250:])); findings != nil {
		t.Errorf("half filled: got %+v", findings)
	}
	if _, blind := o.Blind(); !blind {
		t.Error("a start with only zeros excuses all, and that is not said")
	}
}

func TestAnUntouchedFileExcusesNoLoss(t *testing.T) {
	readme, data := strings.Repeat("r", 99), strings.Repeat("d", 99)
	for name, c := range map[string]struct {
		last     trace.Tree
		reported bool
	}{
		"replaced":                  {treeOf("README", readme, "data", data), true},
		"deleted":                   {treeOf("README", readme), false},
		"deleted, and another made": {treeOf("README", readme, "other", strings.Repeat("o", 99)), false},
	} {
		var o Oracle
		o.Expect(treeOf("README", readme, "data", data), "at first")
		o.Pass(treeOf("README", readme), "after the unlink")
		o.Expect(c.last, "at last")
		if findings := o.Judge(treeOf("README", readme)); (findings != nil) != c.reported {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}
