package pattern_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/source/pattern"
	"github.com/powercut/powercut/workload"
)

func parse(t *testing.T, text string) []workload.Op {
	t.Helper()
	w, err := workload.Parse("w.pcw", []byte(strings.ReplaceAll(text, ";", "\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return w.Ops
}

func spell(ops []workload.Op) string {
	return strings.ReplaceAll(strings.TrimSpace((&workload.Workload{Ops: ops}).String()), "\n", ";")
}

func verbOf(op workload.Op) string { return string(op.Verb) }

func stepsOf(t *testing.T, text, path string) pattern.Steps {
	t.Helper()
	return pattern.Follow(parse(t, text), path).Steps(verbOf)
}

func TestSteps(t *testing.T) {
	for _, c := range []struct{ text, path, want string }{
		{"mkdir A;creat a;sync;rename a A/a;fsync A", "a", "sync;rename self across;fsync parent"},
		{"creat a;creat b;rename b a;creat c;fsync c", "a", "rename self replaces;fsync other"},
		{"mkdir A;creat A/a;rename A B;chmod B/a 600", "A/a", "rename parent;chmod self"},
		{"open @f a;link a b;unlink a;fsync @f", "b", "link self;unlink self;fsync self"},
		{"tmpfile @f .;write @f 0 1;linkfd @f a", "a", "tmpfile self;write self;linkfd self"},
		{"write a 0 4k;write a 4k 4k;clone a 0 b 0 4k;? unlink c", "b", "write other;clone self into"},
		{"creat a;creat b;exchange a b;unlink b;swrite c 0 1", "c",
			"exchange other replaces;unlink other;write self;fsync self"},
		{"rename made-by-an-ioctl b;fsync b", "made-by-an-ioctl", "rename self;fsync self"},
		{"dswrite a 0 4k", "", "dwrite;fsync"},
	} {
		var got []string
		for _, s := range stepsOf(t, c.text, c.path) {
			flags := map[bool]string{true: "across"}[s.Across] + " " + map[bool]string{true: "replaces"}[s.Replaces] +
				" " + map[bool]string{true: "into"}[s.Into]
			got = append(got, strings.Join(strings.Fields(fmt.Sprint(s.Verb, " ", s.On, " ", flags)), " "))
		}
		if strings.Join(got, ";") != c.want {
			t.Errorf("%s, for %q: got %q, want %s", c.text, c.path, got, c.want)
		}
	}
}

func TestMatching(t *testing.T) {
	known := stepsOf(t, "mkdir A;write a 0 1;sync;rename a A/a;fsync A/a", "a")
	for text, want := range map[string][2]bool{
		"mkdir A;append a 1;remount;chmod a 600;noreplace a A/b;fdatasync A/b": {true, true},
		"mkdir A;creat a;rename a A/a;sync;swrite A/a 0 1":                     {true, false},
		"write a 0 1;sync;rename a b;fsync b":                                  {false, false},
		"mkdir A;write a 0 1;creat b;sync;rename b A/b;fsync a":                {false, false},
	} {
		whole := stepsOf(t, text, "a")
		if got := [2]bool{known.Among(whole), known.Within(whole)}; got != want {
			t.Errorf("%s: Among and Within are %v, want %v", text, got, want)
		}
	}
}

func TestRelated(t *testing.T) {
	const text = "mkdir A;mkdir B;mkdir C;write A/a 0 4k;write C/c 0 4k;creat x;chmod x 600;sync;" +
		"clone A/a 0 B/b 0 4k;? unlink nothing;fsync C/c;creat y;fsync y"
	const want = "mkdir A;mkdir B;write A/a 0 4k;sync;clone A/a 0 B/b 0 4k;creat y;fsync y"
	if got := spell(pattern.Follow(parse(t, text), "B/b").Related(false)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestClasses(t *testing.T) {
	ops := parse(t, "write a 0 4k;append a 1;fsync a;remount;rename a b;sync;truncate b 1;fsync .;fsync b")
	for i, want := range []string{
		"write a 0 4k;rename a b;sync;truncate b 1;fsync .;fsync b",
		"write a 0 4k;fsync a;remount;rename a b;sync;fsync .;fsync b",
		"write a 0 4k;append a 1;rename a b;sync;truncate b 1;fsync b",
	} {
		if got := spell(pattern.Classes()[i].Drop(ops)); got != want {
			t.Errorf("class %d: got %s, want %s", i, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	for text, want := range map[string]string{
		"mkdir A;write A/a 0 1;rename A B;fsync B/a;fsync .": "",
		"creat a;link a b;rename a b;fsync a":                "",
		"creat a;whiteout a b;unlink a;? unlink c":           "",
		"creat A/a;unlink A/a;fsync A/a":                     "A A/a",
		"creat a;exchange a b;tmpfile @f D":                  "D b",
	} {
		got := fmt.Sprint(slices.Sorted(maps.Keys(pattern.Unknown(parse(t, text)))))
		if got != "["+want+"]" {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
