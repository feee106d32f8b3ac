package campaign

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

func groupTitled(title string, ingredients ...string) Group {
	cause := work.Cause{Symptom: work.Symptom{Level: specs.Bug, Kind: verifier.LostName, Title: title},
		Ingredients: ingredients}
	return Group{ID: 12, Example: Example{Cause: cause}, Causes: []work.Cause{cause}}
}

func listCovers(t *testing.T, text string, g Group) bool {
	t.Helper()
	known, err := parseKnown("known", []byte(text))
	check(t, err)
	return known.covers(g)
}

func TestKnownLinesAsPeoplePasteThem(t *testing.T) {
	g := groupTitled("a name is gone", "link", "unlink")
	for _, line := range []string{
		"a name is gone",
		"#12 bug (lost-name): a name is gone <- link unlink",
		"#12 bug (lost-name): a name is gone <- link unlink  # reported in May",
		"  bug (lost-name): a name is gone",
		"> #3 convention (lost-name): a name is gone <- link",
		"    also: a name is gone <- link",
		"not again   a name is gone",
		"to triage   a name is gone",
		"withdrawn   a name is gone <- unlink",
		"#12 a name is gone",
		"Subject: [BUG] btrfs: a name is gone",
		`"title": "a name is gone",`,
		"- a name is gone",
		"name is gone # fixed in 6.13 <- says Ann",
		"a name is gone #4711",
		"a name is gone <- link #4711",
		"name is gone<-link",
		"name is gone <-link, unlink",
		"name is gone ← link",
		`"name is gone"`,
		`"name is gone" <- link # mine`,
		`"a name is gone <- link unlink"`,
		"'a name is gone'",
		"`a name is gone`",
		"“a name is gone”\u00a0<-\tlink",
	} {
		if !listCovers(t, line, g) {
			t.Errorf("%q does not match", line)
		}
	}
	for _, line := range []string{
		"# a name is gone", "#a name is gone", "# #12 bug (lost-name): a name is gone", "#1 name",
		"# bug (lost-name): gone",
		"#12 bug (lost-name): a name is gone <- rename", "gone<-rename # link", `""`, "also:",
		"#12 bug (lost-name): <- link", "- # gone",
	} {
		if listCovers(t, line, g) {
			t.Errorf("%q matches", line)
		}
	}
}

func TestATitlesOwnMarksStayPartOfIt(t *testing.T) {
	for _, c := range []struct {
		line, title string
		want        bool
	}{
		{"inode #N: bad extent", "e2fsck: inode #N: bad extent", true},
		{"inode #N: bad extent", "e2fsck: inode #N: bad mode", false},
		{"inode #N: bad extent", "e2fsck: inode bitmap differs", false},
		{"inode # N is bad", "inode # N is free", false},
		{"inode #N: bad # seen twice", "inode #N: bad extent", true},
		{"#12 bug (checker): #N is bad", "#N is bad", true},
		{"a<-b", "list a<-b is broken", true},
		{"Entry '..' is wrong.  Fix", "Entry '..' is wrong.  Fix", true},
	} {
		if got := listCovers(t, c.line, groupTitled(c.title)); got != c.want {
			t.Errorf("%q on the title %q: %t", c.line, c.title, got)
		}
	}
}

func TestAPastedEntryCoversOnlyItsGroup(t *testing.T) {
	m := &model{bugs: []plantedBug{{title: "lost", verbs: "write sync"}, {title: "lost", verbs: "swrite"},
		{title: "lost", verbs: "clone"}}}
	s := mustConduct(t, t.TempDir(), m, list{"write sync", "swrite", "clone"})
	wantGroups(t, s.Findings, "lost <- sync write x1", "lost <- swrite x1", "lost <- clone x1")
	for _, pasted := range s.Findings {
		for _, g := range s.Findings {
			if got := listCovers(t, pasted.Text(), g); got != (g.ID == pasted.ID) {
				t.Errorf("the entry of #%d covers #%d: %t", pasted.ID, g.ID, got)
			}
		}
	}
}

// Whatever the title, the entry that status prints covers its group, and no line is read as one that covers all.
func FuzzKnown(f *testing.F) {
	for _, text := range []string{"a name is gone <- link unlink\n# comment\nWARNING in x", `inode #N: "a"  <-b # c`,
		"\"\" #\x1b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		known, _ := parseKnown("known", []byte(text))
		for _, line := range known {
			if line.title == "" {
				t.Errorf("%q has a line that covers all", text)
			}
		}
		if strings.Contains(text, "\n") || strings.TrimSpace(text) == "" || !utf8.ValidString(text) {
			return
		}
		if g := groupTitled(text, "link"); !listCovers(t, g.Text(), g) {
			t.Errorf("this does not cover its group:\n%s", g.Text())
		}
	})
}
