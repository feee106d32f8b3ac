package generator_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestCommandsFollowWhatTheyNeed(t *testing.T) {
	g, ioctls := newGenerator(t, "zfs", "")
	spec, _ := load(t, "zfs")
	seen := map[string]bool{}
	for seed := range 150 {
		w := g.Generate(seeded(seed), nil, 20)
		if seed%2 == 0 {
			w = g.Mutate(seeded(seed), nil, w, nil)
		}
		checkShape(t, w, ioctls)
		var saved []workload.Word
		for _, op := range w.Ops {
			if spec.Lacks(op) {
				t.Fatalf("ZFS lacks %s", op)
			}
			seen[g.Name(op)] = true
			seen["in a clone"] = seen["in a clone"] || strings.HasPrefix(string(op.Path), "K/")
			if op.Call == nil {
				continue
			}
			words := op.Call.Words()
			if slices.Contains(saved, words[1]) == (words[0] == "zfs-snapshot") {
				t.Fatalf("%s cannot succeed in:\n%s", op, w)
			}
			saved = append(saved, words[1])
		}
	}
	for _, name := range []string{"zfs-snapshot", "zfs-clone", "zfs-rollback", "falloc", "in a clone"} {
		if !seen[name] {
			t.Errorf("never generated: %s", name)
		}
	}
}
