package verifier_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

var crashStyles = []struct {
	name  string
	crash crashStyle
}{{"data lags", dataLags}, {"overwrites lead", overwritesLead}, {"commit and log", commitAndLog}}

// randomLine draws from so few names that they collide. It touches nothing below V.
func randomLine() *rapid.Generator[string] {
	shapes := []string{
		"write FILE OFF LEN", "rename FILE FILE", "fsync FILE", "link FILE FILE", "unlink FILE", "fsync DIR", "fsync .",
		"creat FILE", "exchange FILE FILE", "append FILE LEN", "swrite FILE OFF LEN", "fdatasync FILE", "truncate FILE OFF",
		"mkdir DIR", "rmdir DIR", "rename DIR DIR", "exchange DIR DIR", "sync", "mwrite FILE OFF LEN", "msync FILE 4k LEN",
		"falloc FILE MODE OFF LEN", "chmod FILE 600", "chmod DIR 700", "chown FILE 1 2", "symlink nowhere FILE",
		"setxattr FILE user.a LEN", "removexattr FILE user.a", "open @h FILE", "write @h OFF LEN", "fsync @h",
		"whiteout FILE FILE", "whiteout DIR DIR", "noreplace FILE FILE", "mknod FILE c 240 1",
		"utimes FILE 5", "utimes FILE 4000000000", "uringwrite FILE OFF LEN",
	}
	words := map[string][]string{
		"FILE": {"a", "A/a", "b", "B/a"},
		"DIR":  {"A", "B", "A/C"},
		"OFF":  {"0", "4k", "1000", "8k"},
		"LEN":  {"4k", "100", "8k"},
		"MODE": {"keep", "punch", "alloc", "collapse", "insert"},
	}
	placeholder := regexp.MustCompile(`[A-Z]{3,}`)
	return rapid.Custom(func(t *rapid.T) string {
		return "? " + placeholder.ReplaceAllStringFunc(rapid.SampledFrom(shapes).Draw(t, "shape"), func(word string) string {
			return rapid.SampledFrom(words[word]).Draw(t, word)
		})
	})
}

func prologue() []string { return []string{"mkdir A", "mkdir B", "write a 0 8k", "open @h A/a"} }

func profilesFor(t *testing.T, systems string) (profiles []*specs.Profile) {
	for system := range strings.FieldsSeq(systems) {
		profiles = append(profiles, profileFor(t, system))
	}
	return profiles
}

func TestLegalCrashesGiveNoFinding(t *testing.T) {
	profiles := profilesFor(t, "ext4 f2fs f2fs:fsync_mode=nobarrier ext4:^has_journal")
	lines := rapid.SliceOfN(randomLine(), 8, 24)
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t, append(prologue(), lines.Draw(t, "workload")...))
		oracle := r.oracle(rapid.SampledFrom(profiles).Draw(t, "profile"))
		for started := len(prologue()); started <= len(r.ops); started++ {
			at := verifier.Moment{Done: started - rapid.IntRange(0, 1).Draw(t, "under way"), Started: started}
			for _, style := range crashStyles {
				if findings := oracle.Judge(style.crash(t, r, at).tree(), at); len(findings) > 0 {
					t.Fatalf("%s, at %+v: %+v", style.name, at, findings)
				}
			}
		}
	})
}

func TestPlantedDamageGivesItsKind(t *testing.T) {
	victims := []string{
		"mkdir V", "creat V/gone", "write V/kept 0 8k", "creat V/here", "sync",
		"unlink V/gone", "write V/kept 0 8k", "chmod V/kept 600", "fsync V/kept", "fsync V", "rename V/here V/there",
	}
	// Each damages a legal state v. synced is the state at the victims' sync.
	plants := []struct {
		kind  verifier.Kind
		path  string
		plant func(v, synced volume, dir, kept *node)
	}{
		{verifier.LostName, "V/kept", func(_, _ volume, dir, _ *node) { delete(dir.entries, "kept") }},
		{verifier.NameComeBack, "V/gone", func(_, synced volume, dir, _ *node) { dir.entries["gone"] = synced.lookup("V/gone") }},
		{verifier.LostData, "V/kept", func(v, synced volume, _, kept *node) { kept.setBlock(1, synced[v.lookup("V/kept")].block(1)) }},
		{verifier.LostData, "V/kept", func(_, _ volume, _, kept *node) { kept.resize(100) }},
		{verifier.ForeignData, "V/kept", func(_, _ volume, _, kept *node) { kept.setBlock(0, junkBlock()) }},
		{verifier.WrongAttribute, "V/kept", func(_, _ volume, _, kept *node) { kept.Mode |= 0o044 }},
		{verifier.BrokenRename, "V/there", func(_, _ volume, dir, _ *node) {
			delete(dir.entries, "here")
			delete(dir.entries, "there")
		}},
		{verifier.BrokenRename, "V/here", func(_, synced volume, dir, _ *node) {
			dir.entries["here"], dir.entries["there"] = synced.lookup("V/here"), synced.lookup("V/here")
		}},
	}
	profiles, noise := profilesFor(t, everyJournal), rapid.SliceOfN(randomLine(), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		lines := prologue()
		for _, line := range victims {
			lines = append(append(lines, noise.Draw(t, "noise")...), line)
		}
		r := newTrial(t, lines)
		oracle, at := r.oracle(rapid.SampledFrom(profiles).Draw(t, "profile")), verifier.Moment{Done: len(lines), Started: len(lines)}
		legal := rapid.SampledFrom(crashStyles).Draw(t, "style").crash(t, r, at)
		for _, p := range plants {
			v := legal.clone()
			p.plant(v, r.states[slices.Index(lines, "sync")], v[v.lookup("V")], v[v.lookup("V/kept")])
			want := fmt.Sprint(specs.Bug, " ", p.kind, " ", p.path)
			if got := verdictOf(oracle.Judge(v.tree(), at)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}

func TestPromisedListsTheReturnedFlushes(t *testing.T) {
	r := newTrial(t, []string{"creat foo", "fsync foo", "? fsync bar", "swrite foo 0 1", "creat bar", "sync"})
	oracle := r.oracle(profileFor(t, "ext4"))
	for span, want := range map[[2]int][]int{{0, 6}: {2, 4, 6}, {2, 5}: {4}, {4, 4}: nil, {6, 0}: nil} {
		if got := oracle.Promised(span[0], span[1]); !slices.Equal(got, want) {
			t.Errorf("Promised%v = %v, want %v", span, got, want)
		}
	}
}
