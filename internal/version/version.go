// Package version names the build of powercut that is running.
package version

import (
	"runtime/debug"
	"strings"
)

// commit is set by make, through the linker. Go records none in a git worktree.
var commit string

// String gives the release, if there is one, and the commit.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describe(info, commit)
}

func describe(info *debug.BuildInfo, commit string) string {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" && commit == "" {
			commit = setting.Value[:min(len(setting.Value), 12)]
		}
	}
	// The module's version is a tag, or else a pseudo-version that ends in the commit.
	release := info.Main.Version
	known := strings.HasPrefix(release, "v")
	switch {
	case !known && commit == "":
		return "of no known commit; make build records it"
	case !known:
		return commit
	case strings.Contains(release, strings.TrimSuffix(commit, "-dirty")):
		return release
	}
	return release + ", commit " + commit
}
