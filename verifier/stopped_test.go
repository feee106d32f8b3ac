package verifier

import (
	"slices"
	"strings"
	"testing"
)

func TestStoppedGuestKeepsEarlierReports(t *testing.T) {
	nmi := []string{
		"Uhhuh. NMI received for unknown reason 20 on CPU 0.",
		"Kernel panic - not syncing: NMI: Not continuing",
		"RIP: 0010:spinning+0x1/0x10",
	}
	const hang = "hang during mount"
	for _, test := range []struct {
		fixture string
		hung    bool
		own     bool // the fixture's titles come first
		more    []string
	}{
		{"ext4-clean.6.12", true, false, []string{hang}},
		{"warnings.6.12", true, true, []string{hang}},
		{"kasan-ext4", true, true, []string{hang}},
		{"ext4-bitmap.6.12", true, true, []string{hang}},
		{"soft-lockup.6.12", true, false, []string{hang}},
		{"warning-oops-panic.6.12", false, true, nil},
		{"ext4-bitmap.6.12", false, true, []string{"the kernel died without a report during mount"}},
	} {
		f := consoleNamed(t, test.fixture)
		log, want := f.lines(), test.more
		if test.hung {
			log = append(log, nmi...)
		}
		if test.own {
			want = slices.Concat(f.titles, want)
		}
		findings := (&Stopped{Hung: test.hung, During: "mount"}).Findings(log, consoleProfile(t, "ext4"))
		if got := consoleTitles(findings); !slices.Equal(got, want) {
			t.Errorf("%s: titles are %q, want %q", test.fixture, got, want)
		}
		if words := findings[len(findings)-1].Words; test.hung && !strings.Contains(words[0], "spinning") {
			t.Errorf("%s: the hang quotes %q, want the place where it hangs", test.fixture, words[0])
		}
	}
}
