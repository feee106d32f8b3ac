package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func planned(t *testing.T, paths []string, args ...string) (*plan, error) {
	t.Helper()
	flags, target := pflag.NewFlagSet("run", pflag.ContinueOnError), newTarget()
	target.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return newPlan(&target, paths)
}

// folderOf saves each header, with an operation below it, as 0.pcw, 1.pcw and so on.
func folderOf(t *testing.T, headers ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i, header := range headers {
		err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".pcw")), []byte(header+"\nsync\n"), 0o666)
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFlagsWinOverTheHeader(t *testing.T) {
	dir := folderOf(t, "# fs: ext4\n# mkfs: -O fast_commit\n# mount: sync")
	for _, c := range []struct {
		flags           []string
		fs, mkfs, mount string
		unused          []string
	}{
		{nil, "ext4", "-O fast_commit", "sync", nil},
		{[]string{"--fs=EXT4", "--mkfs-opts=-O fast_commit", "--mount-opts=sync"}, "ext4", "-O fast_commit", "sync",
			nil},
		{[]string{"--fs=ext4-fast-commit"}, "ext4-fast-commit", "-O fast_commit", "sync", nil},
		{[]string{"--mount-opts=dirsync"}, "ext4", "-O fast_commit", "dirsync", []string{"--mount-opts is given"}},
		{[]string{"--mkfs-opts="}, "ext4", "", "sync", []string{`"# mkfs: -O fast_commit" is not used`}},
		{[]string{"--image=disk"}, "ext4", "", "sync", []string{"--image is given"}},
		{[]string{"--fs=btrfs"}, "btrfs", "", "", []string{"another file system", "another file system"}},
	} {
		p, err := planned(t, []string{dir}, c.flags...)
		if err != nil {
			t.Fatal(err)
		}
		got := p.groups[0].target
		if got.Profile.Name != c.fs || got.recipe.MkfsOpts != c.mkfs || got.recipe.MountOpts != c.mount {
			t.Errorf("%q gives %s", c.flags, got.recipe.Describe(got.Profile.Name))
		}
		if !slices.EqualFunc(p.unused[0], c.unused, strings.Contains) {
			t.Errorf("%q leaves out %q, want %q", c.flags, p.unused[0], c.unused)
		}
		if !strings.HasSuffix(got.Profile.MountOptions, c.mount) {
			t.Errorf("%q mounts with %q", c.flags, got.Profile.MountOptions)
		}
	}
}

func TestAFolderMixesFileSystems(t *testing.T) {
	dir := folderOf(t, "# fs: btrfs f2fs", "# fs: f2fs\n# mount: sync", "# fs: any", "# fs: btrfs\nsubvol A",
		"# fs: fscq")
	p, err := planned(t, []string{dir})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, g := range p.groups {
		fs := "none"
		if g.target.spec != nil {
			fs = g.target.Profile.Name
		}
		got = append(got, fmt.Sprint(fs, ":", g.target.recipe.MountOpts, g.indexes))
	}
	if want := []string{"btrfs:[0 4]", "f2fs:[1]", "f2fs:sync[2]", "none:[3 5]"}; !slices.Equal(got, want) {
		t.Errorf("the groups are %q, want %q", got, want)
	}
	for i, it := range p.items {
		if it.Skipped() != (i == 3 || i == 5) {
			t.Errorf("item %d, %s: %v", i, it.Name, it.Err)
		}
	}
}

func TestABadHeaderNamesItsFile(t *testing.T) {
	for header, want := range map[string]string{
		"":                        "--fs is missing",
		"# fs: ext5":              `unknown file system "ext5"`,
		"# fs: ext4\n# mkfs: -O":  "-O needs a value",
		"# fs: ext4\nsubvol A\n#": "not supported",
	} {
		file := filepath.Join(folderOf(t, header), "0.pcw")
		_, err := planned(t, []string{file})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), file) {
			t.Errorf("%q gives %v, want the file and %q", header, err, want)
		}
	}
}

func TestShippedBugsAndIoctlsNeedNoFlag(t *testing.T) {
	p, err := planned(t, []string{"../../workloads/found", "../../workloads/ioctls"})
	if err != nil {
		t.Fatal(err)
	}
	for _, it := range p.items {
		if it.Err != nil {
			t.Error(it.Err)
		}
	}
}
