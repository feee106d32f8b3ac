package generator

import (
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func featuresOf(t *testing.T, text string) []feature {
	t.Helper()
	set, err := specs.Load()
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get("btrfs")
	if err != nil {
		t.Fatal(err)
	}
	w, err := workload.Parse("w", []byte(strings.ReplaceAll(text, ";", "\n")), spec.Ioctls())
	if err != nil {
		t.Fatal(err)
	}
	profile, err := spec.Profile(specs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	g, tree := &Generator{spec: spec, profile: profile}, newTree()
	for _, op := range w.Ops {
		if !g.follow(tree, op) {
			t.Fatalf("%s fails in %s", op, text)
		}
	}
	return distinct(tree.features)
}

func TestFeaturesTellHowChangesMeetWhateverTheNames(t *testing.T) {
	const start = "mkdir D;creat a;creat b;sync;"
	for _, c := range []struct {
		why, first, second string
		same               bool
	}{
		{"other names", "rename a c;fsync c", "rename b d;fsync d", true},
		{"other offsets", "write a 0 4k;fsync a", "write b 0 8k;fsync b", true},
		{"what is promised", "rename a c;fsync c", "rename a c;fsync .", false},
		{"the promise", "write a 0 4k;fsync a", "write a 0 4k;fdatasync a", false},
		{"a name is reused", "rename a c;creat a;fsync c", "rename a c;creat d;fsync c", false},
		{"a name is replaced", "rename a c;fsync c", "rename a b;fsync b", false},
		{"the order", "chmod a 700;link a c;fsync a", "link a c;chmod a 700;fsync a", false},
		{"the file was logged", "fsync b;fsync .;rename a c;fsync c", "fsync a;fsync .;rename a c;fsync c", false},
		{"what came before a sync", "clone a 0 b 0 0;sync;write b 0 1;fsync b",
			"clone a 0 b 0 0;sync;write a 0 1;fsync a", false},
	} {
		if slices.Equal(featuresOf(t, start+c.first), featuresOf(t, start+c.second)) != c.same {
			t.Errorf("%s: want the features of %q and %q to be the same: %v", c.why, c.first, c.second, c.same)
		}
	}
}

func TestAFullGuideForgetsWhatWasTriedOnce(t *testing.T) {
	guide, often := new(Guide), feature{id: slots - 1}
	for range 100_000 {
		guide.add([]feature{often})
	}
	many := make([]feature, slots/2)
	for i := range many {
		many[i].id = uint64(i)
	}
	guide.add(many)
	if n := guide.counts[often.id].tried; guide.used != 1 || n < 10_000 {
		t.Errorf("%d slots are in use, and the count of a frequent feature is %d", guide.used, n)
	}
}
