package generator_test

import (
	"regexp"
	"strings"
	"testing"
)

func TestPreparationsComeFirst(t *testing.T) {
	for _, c := range []struct{ fs, only, want string }{
		{"f2fs", "F2FS_IOC_GARBAGE_COLLECT_RANGE", `write fill.db .*\nsyncrange fill.db .*\ntruncate fill.db .*\n$`},
		{"btrfs", "btrfs-send", `snapshot \. out/[RS] ro\n$`},
		{"btrfs", "btrfs-send-changes", `(?s)snapshot \. out/R ro\n.*snapshot \. out/[TU] ro\n$`},
	} {
		g, ioctls := newGenerator(t, c.fs, c.only)
		seen := 0
		for seed := range 20 {
			w := g.Generate(seeded(seed), nil, 20)
			checkShape(t, w, ioctls)
			if before, _, found := strings.Cut(strings.ReplaceAll(plain(w), "ioctl ", ""), c.only+" "); found {
				if seen++; !regexp.MustCompile(c.want).MatchString(before) {
					t.Errorf("%s is not prepared in:\n%s", c.only, w)
				}
			}
		}
		if seen < 10 {
			t.Errorf("%d of 20 workloads have %s", seen, c.only)
		}
	}
}

func TestMutantsKeepTheSnapshotThatTheySend(t *testing.T) {
	g, _ := newGenerator(t, "btrfs", "btrfs-send")
	send := regexp.MustCompile(`btrfs-send (\S+)`)
	for _, w := range evolve(g, 20, 3) {
		text := plain(w)
		for _, at := range send.FindAllStringSubmatchIndex(text, -1) {
			if !strings.Contains(text[:at[0]], "snapshot . "+text[at[2]:at[3]]+" ro") {
				t.Fatalf("there is nothing to send in:\n%s", text)
			}
		}
	}
}
