package validfinder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// parse reads a workload whose lines end with semicolons.
func parse(t rapid.TB, text string) []workload.Op {
	t.Helper()
	w, err := workload.Parse("test.pcw", []byte(strings.ReplaceAll(text, ";", "\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return w.Ops
}

func find(t rapid.TB, g *fakeGuest, text string, splits int) *History {
	t.Helper()
	history, unstable, err := Find(context.Background(), g, parse(t, text), splits)
	if err != nil || unstable != nil {
		t.Fatalf("Find: %v, unstable: %+v", err, unstable)
	}
	return history
}

func TestFindSplitsIntoSubsequences(t *testing.T) {
	const settle = " walk remount walk "
	for _, c := range []struct {
		name, text string
		splits     int
		trace      string // of the guest's calls, with operations by index
		valid      []int  // the operations that have a valid state
	}{
		{"after each modifying operation", "creat a; fsync a; sync; write a 0 1; fsync a", 9, "0" + settle + "1 2 3" + settle + "4", []int{0, 3}},
		{"evenly", "repeat 6 creat f%d", 2, "0 1 2" + settle + "3 4 5 walk remount walk", []int{2, 5}},
		{"at least at the end", "creat a; creat b; sync", 0, "0 1" + settle + "2", []int{1}},
		{"nothing modified", "sync", 9, "0", nil},
		{"an open handle", "open @h a; close @h; creat b", 9, "0 walk 1 2" + settle + "stop start 0 remount walk", []int{0, 2}},
		{"a handle opened twice", "open @h a; open @h b; close @h; creat c", 1, "0 1 2 3 walk remount walk", []int{3}},
		{"one of two closed", "open @h a; open @i b; close @h; creat c", 1, "0 1 2 3 walk stop start 0 1 2 3 remount walk", []int{3}},
		{"a failed open", "? open @h missing; creat a", 1, "0 1 walk remount walk", []int{1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := &fakeGuest{}
			var valid []int
			for i, step := range find(t, g, c.text, c.splits).Steps {
				if step.Valid != "" {
					valid = append(valid, i)
				}
			}
			if want := "start walk " + c.trace + " stop"; g.trace() != want || !slices.Equal(valid, c.valid) {
				t.Errorf("got  %s, valid after %v\nwant %s, valid after %v", g.trace(), valid, want, c.valid)
			}
		})
	}
}

func TestFileWithNoNameOutlivesSplits(t *testing.T) {
	for _, start := range []string{"open @h a; unlink a", "sync; tmpfile @h ."} {
		steps := find(t, &fakeGuest{}, start+"; write @h 0 4k; linkfd @h b; close @h", 9).Steps
		write, link := steps[2], steps[3]
		if write.Errno != 0 || link.Errno != 0 || len(write.Inodes) != 1 || len(write.Inodes[0].Blocks) != 1 {
			t.Fatalf("%s: the write gave %+v and the link %v", start, write, link.Errno)
		}
		if want := []Name{{"root", "b", write.Inodes[0].Inode}}; !slices.Equal(link.Names, want) {
			t.Errorf("%s: the link made %v, want %v", start, link.Names, want)
		}
		if write.Valid != steps[1].Valid || link.Valid == write.Valid || link.Valid == "" {
			t.Errorf("%s: the valid state should change with the link, and not with the write", start)
		}
	}
}

func TestCostIsLinear(t *testing.T) {
	for _, start := range []string{"creat a", "open @h a"} {
		cost := func(n int) (calls, walks, stored int) {
			g := &fakeGuest{}
			for _, step := range find(t, g, fmt.Sprintf("%s; repeat %d write f%%d 0 1", start, n-1), 4).Steps {
				stored += len(step.Names) + len(step.Inodes)
			}
			return len(g.calls), strings.Count(g.trace(), "walk"), stored
		}
		calls, walks, stored := cost(20)
		if c, w, s := cost(200); c > 10*calls || w != walks || s > 10*stored {
			t.Errorf("%s: calls, walks and changes grow from %d, %d, %d to %d, %d, %d", start, calls, walks, stored, c, w, s)
		}
	}
}

func TestFirstUnstableStateIsReported(t *testing.T) {
	for text, time := range map[string]int{
		"creat a; creat lost; creat lost2":        2,
		"open @h a; creat lost; creat b":          2,
		"open @h lost; close @h; creat b":         1,
		"open @h a; close @h; creat lost; sync; ": 3,
	} {
		history, unstable, err := Find(t.Context(), &fakeGuest{onRemount: lose("lost")}, parse(t, text), 9)
		if err != nil || history != nil || unstable == nil {
			t.Fatalf("%s: got %v, %v, %v", text, history, unstable, err)
		}
		if diffs := tree.Diff(unstable.Before, unstable.After); unstable.Time != time || len(diffs) != 1 || diffs[0].Aspect != tree.Missing {
			t.Errorf("%s: at time %d, %v; want one name missing at time %d", text, unstable.Time, diffs, time)
		}
	}
}

func TestRerunMustGiveTheSameResults(t *testing.T) {
	_, _, err := Find(t.Context(), &fakeGuest{flaky: true}, parse(t, "open @h a"), 1)
	if !errors.As(err, new(*UnrepeatableError)) || !strings.Contains(err.Error(), "line 1 (open @h a)") {
		t.Errorf("got %v, want an error that names the line", err)
	}
}

func TestGuestsErrorEndsTheSearch(t *testing.T) {
	const text = "creat a; open @h b"
	sound := &fakeGuest{}
	find(t, sound, text, 9)
	for i, call := range sound.calls {
		g := &fakeGuest{failAt: i + 1}
		if _, _, err := Find(t.Context(), g, parse(t, text), 9); !errors.Is(err, errGuest) || len(g.calls) != i+1 {
			t.Errorf("failing call %d (%s) gives %v after %s", i+1, call, err, g.trace())
		}
	}
}
