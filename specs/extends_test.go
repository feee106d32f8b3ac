package specs_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadSpec(t *testing.T, name string, dirs ...string) *specs.Spec {
	t.Helper()
	set, err := specs.Load(dirs...)
	if err != nil {
		t.Fatal(err)
	}
	spec, err := set.Get(name)
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

// family has a spec that extends one beside it, which extends the built-in one that it replaces.
func family() map[string]string {
	return map[string]string{
		"a/spec.toml": "extends = 'EXT4'\nvariant = []\nmkfs_options = '-O fast_commit'\n[check]\nargs = ['fsck', '{device}']\n" +
			"[[promise]]\nrule = 'atomic-rename'\nlevel = 'none'\nsource = 'x'\n[[ioctl]]\nname = 'TOY'\nweight = 7\n",
		"a/ioctls.txt":   "ioctl$TOY(fd fd_dir, cmd const[FS_IOC_GETFLAGS])\n",
		"a/bin/fsck":     "#!/bin/sh\nexit 0\n",
		"a/bin/compiled": "\x7fELF\x00",
		"ext4/spec.toml": "extends = 'ext4'\ndisk_mib = 99\n",
	}
}

func TestExtends(t *testing.T) {
	spec := loadSpec(t, "a", writeFiles(t, family()))
	got, ext4 := profile(t, spec, specs.Options{Mkfs: "-O ^has_journal"}), loadProfile(t, "ext4")
	_, atomic := profile(t, spec, specs.Options{}).Promises[specs.AtomicRename]
	if _, kept := ext4.Promises[specs.AtomicRename]; atomic || !kept {
		t.Errorf("only the heir withdraws a promise, but ext4 has %v", ext4.Promises)
	}
	if got.DiskSize != 99<<20 || got.Check.Args[0] != "fsck" || got.Check.Package != "e2fsprogs" || got.Steps[0] != specs.Repair ||
		!strings.Contains(strings.Join(got.Mkfs.Args, " "), "fast_commit,^has_journal") || ext4.Check.Args[0] != "e2fsck" {
		t.Errorf("got %+v", got)
	}
	g := spec.Generation()
	if last := g.Calls[len(g.Calls)-1]; len(g.Variants) != 0 || len(g.Calls) < 2 || last.Name != "TOY" || last.Weight != 7 || len(spec.Kernel().Options) == 0 {
		t.Errorf("got %+v", g)
	}
}

func TestFilesLoadAsTheSameSpec(t *testing.T) {
	set, err := specs.Load(writeFiles(t, family()))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a", "ext4", "ext4-fast-commit", "zfs"} {
		spec, _ := set.Get(name)
		again := loadSpec(t, name, writeFiles(t, spec.Files()))
		want, got := profile(t, spec, specs.Options{}), profile(t, again, specs.Options{})
		want.Files, want.Optional, want.Root.Folders = got.Files, got.Optional, got.Root.Folders
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again.Generation(), spec.Generation()) || !reflect.DeepEqual(again.Files(), spec.Files()) {
			t.Errorf("%s differs after its files are loaded", name)
		}
	}
	a, _ := set.Get("a")
	if files := a.Files(); files["a/bin/compiled"] != "" || files["a/bin/fsck"] == "" || !strings.Contains(files["a/ext4/ext4/spec.toml"], "mke2fs") {
		t.Errorf("a has the wrong files: %d", len(files))
	}
}

func TestFamilySavedOnWindows(t *testing.T) {
	saved := family()
	for name, text := range saved {
		saved[name], _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	}
	if !reflect.DeepEqual(loadSpec(t, "a", writeFiles(t, saved)).Files(), loadSpec(t, "a", writeFiles(t, family())).Files()) {
		t.Error("the texts differ")
	}
}

func TestFaultsOfAnHeir(t *testing.T) {
	const heir = "# mine\nextends = 'ext4'\n"
	command := heir + "[[command]]\nname = 'x'\nargs = ['A']\nvalues = [['a']]\n"
	for _, c := range []struct{ spec, ioctls, other, want string }{
		{"\nextends = 'nothing'", "", "", `a/spec.toml:2: there is no other spec "nothing"`},
		{"extends = 'a'", "", "", `a/spec.toml:1: there is no other spec "a"`},
		{"extends = '../b'", "", "", "a/spec.toml:1: extends: it takes the name of a spec, not a path"},
		{"extends = 'b'", "", "\nextends = 'a'", "b/spec.toml:2: the specs extend each other in a circle: a, b, a"},
		{"extends = 'b'", "", heir + "disk_mib = 'x'", "b/spec.toml:3: disk_mib has the wrong type"},
		{heir + "\n[[promise]]\nrule = 'atomic-rename'\nlevel = 'bug'", "", "", "a/spec.toml:4: the promise atomic-rename has no source"},
		{heir + "lacks = ['flock']", "", "", `a/spec.toml:3: lacks: "flock" is no operation`},
		{heir + "lacks = ['falloc all']", "", "", `a/spec.toml:3: lacks: unknown mode of falloc "all"`},
		{heir + "[mount]\nargs = ['m']", "", "", `a/spec.toml:3: mount.args must have "{device}"`},
		{heir + "[unmount]\nargs = ['u']", "", "", "a/spec.toml:3: [unmount] goes with [mount]"},
		{command + "run = ['x', '{B}']", "", "", `a/spec.toml:3: x: "B" names none of its args`},
		{command + "run = ['x']\nsyncs = true", "", "", "a/spec.toml:3: the command x has no source"},
		{heir, "\nioctl$X(fd fd, cmd const[NO_SUCH])", "", "a/ioctls.txt:2: "},
	} {
		files := map[string]string{"a/spec.toml": c.spec, "a/ioctls.txt": c.ioctls}
		if c.other != "" {
			files["b/spec.toml"] = c.other
		}
		dir := writeFiles(t, files)
		if _, err := specs.Load(dir); err == nil || !strings.HasPrefix(err.Error(), dir+"/"+c.want) {
			t.Errorf("\n got %v\nwant %s", err, c.want)
		}
	}
	dir := writeFiles(t, map[string]string{"a/spec.toml": "extends = 'a'"})
	if err := os.Symlink(".", filepath.Join(dir, "a/a")); err != nil {
		t.Fatal(err)
	}
	if _, err := specs.Load(dir); err == nil || !strings.Contains(err.Error(), "limit of 8") {
		t.Errorf("a folder within itself gives %v", err)
	}
}

func TestLackingOperationsNeedAQuestionMark(t *testing.T) {
	spec := loadSpec(t, "a", writeFiles(t, map[string]string{"a/spec.toml": "extends = 'ext4'\nlacks = ['link', 'falloc zero', 'ext4_ioc_migrate']"}))
	for line, want := range map[string]error{
		"link a b": workload.ErrUnsupported, "falloc a zero 0 1": workload.ErrUnsupported, "ioctl EXT4_IOC_MIGRATE a": workload.ErrUnsupported,
		"? link a b": nil, "falloc a punch 0 1": nil, "clone a 0 b 0 0": nil,
	} {
		if _, err := workload.Parse("w", []byte(line), spec.Ioctls()); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
}

func TestShortNamesAndCommandsCanBeLacking(t *testing.T) {
	for parent, line := range map[string]string{"btrfs": "snapshot . S", "zfs": "zfs-snapshot s"} {
		spec := loadSpec(t, "a", writeFiles(t, map[string]string{"a/spec.toml": "extends = '" + parent + "'\nlacks = ['" + strings.Fields(line)[0] + "']"}))
		if _, err := workload.Parse("w", []byte(line), spec.Ioctls()); !errors.Is(err, workload.ErrUnsupported) {
			t.Errorf("%s gives %v", line, err)
		}
	}
}

func TestWordsStayArguments(t *testing.T) {
	w, err := workload.Parse("w", []byte(`zfs-clone "{DIR}; $(x) {mount}" -r`), builtInSpec(t, "zfs").Ioctls())
	if err != nil {
		t.Fatal(err)
	}
	if got := w.Ops[0].Call.Program; !slices.Equal(got, []string{"zfs-pool", "clone", "{DIR}; $(x) {mount}", "-r"}) {
		t.Errorf("got %q", got)
	}
}
