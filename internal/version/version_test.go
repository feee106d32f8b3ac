package version

import (
	"runtime/debug"
	"testing"
)

func TestTheCommitIsGiven(t *testing.T) {
	const pseudo, full = "v0.0.0-20261230120000-d593140abcde", "d593140abcdef0123456789d593140abcdef0123"
	for _, c := range []struct{ how, module, revision, linked, want string }{
		{"go build in a clone", pseudo, full, "", pseudo},
		{"go build at a tag", "v1.2.0", full, "", "v1.2.0, commit d593140abcde"},
		{"go install of a commit", pseudo, "", "", pseudo},
		{"go install of a tag", "v1.2.0", "", "", "v1.2.0"},
		{"make with changes", pseudo + "+dirty", full, "d593140abcde-dirty", pseudo + "+dirty"},
		{"make in a worktree", "(devel)", "", "d593140abcde", "d593140abcde"},
		{"no repository", "(devel)", "", "", "of no known commit; make build records it"},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.module}}
		if c.revision != "" {
			info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: c.revision}}
		}
		if got := describe(info, c.linked); got != c.want {
			t.Errorf("%s: got %q, want %q", c.how, got, c.want)
		}
	}
}
