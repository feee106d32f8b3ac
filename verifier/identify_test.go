package verifier_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// A forgetful guest gives its inodes other IDs after each mount.
type forgetful struct {
	model
	mounts int
}

func (f *forgetful) own(id tree.ID) tree.ID {
	if id == "" {
		return ""
	}
	return tree.ID(fmt.Sprint(f.mounts, id))
}

func (f *forgetful) Remount(context.Context) error {
	f.mounts++
	return nil
}

func (f *forgetful) Walk(context.Context) (*tree.Tree, error) {
	from := f.tree()
	t := &tree.Tree{Root: f.own(from.Root), Inodes: map[tree.ID]*tree.Inode{}}
	for id, n := range from.Inodes {
		renamed := *n
		renamed.Entries = map[string]tree.ID{}
		for name, child := range n.Entries {
			renamed.Entries[name] = f.own(child)
		}
		t.Inodes[f.own(id)] = &renamed
	}
	return t, nil
}

func (f *forgetful) Observe(ctx context.Context, index int, op workload.Op) (validfinder.Result, error) {
	result, err := f.model.Observe(ctx, index, op)
	return validfinder.Result{Errno: result.Errno, Subject: f.own(result.Subject)}, err
}

func TestFilesKnownOnlyByName(t *testing.T) {
	r := newTrial(t, []string{"write a 0 8k", "sync", "unlink a", "write a 0 100", "fsync a", "fsync ."})
	history, _, err := validfinder.Find(t.Context(), validfinder.ByName(&forgetful{}), r.ops, len(r.ops))
	noError(t, err)
	if len(history.Steps[2].Inodes) != 0 || len(history.Steps[3].Inodes) != 1 {
		t.Fatalf("inodes are not followed across mounts: %+v", history.Steps)
	}
	oracle := verifier.NewOracle(history, make([][]tree.ID, len(r.ops)), profileFor(t, "ext4").Promises).ByName()
	for _, c := range []struct {
		tree, done int
		clean      bool
	}{{2, 4, true}, {3, 4, true}, {4, 4, true}, {4, 6, true}, {2, 6, false}, {3, 6, false}, {0, 2, false}} {
		findings := oracle.Judge(r.states[c.tree].tree(), verifier.Moment{Done: c.done, Started: c.done})
		if (len(findings) == 0) != c.clean {
			t.Errorf("the tree of time %d at time %d: %s", c.tree, c.done, verdictOf(findings))
		}
	}
}

// Each directory on a path has had a namesake, so each is matched by trial. Allocations count the steps.
func TestMatchingByNameIsNotExponential(t *testing.T) {
	steps := func(depth int) float64 {
		var lines []string
		for dir := "d"; len(lines) < 3*depth; dir += "/d" {
			lines = append(lines, "mkdir "+dir, "rmdir "+dir, "mkdir "+dir)
		}
		r := newTrial(t, lines)
		oracle, last := r.oracle(profileFor(t, "vfat")).ByName(), r.states[len(lines)].tree()
		return testing.AllocsPerRun(1, func() {
			if findings := oracle.Judge(last, verifier.Moment{Done: len(lines), Started: len(lines)}); len(findings) > 0 {
				t.Fatal(findings[0])
			}
		})
	}
	if shallow, deep := steps(7), steps(14); deep > 5*shallow {
		t.Errorf("twice the depth takes %.0f steps in place of %.0f", deep, shallow)
	}
}
