package kernelbuild

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
)

// makefile stands in for the kernel's. Its Kconfig lacks CONFIG_ABSENT and what Linux 7.3 lacks,
// and each object says whether it is instrumented.
const makefile = `
allnoconfig:
	grep -v -e CONFIG_ABSENT -e PREEMPT_VOLUNTARY -e PROC_SYSCTL -e '=n$$' $(KCONFIG_ALLCONFIG) > $(O)/.config
all:
	$(MAKE) fs/my/a.o fs/my/sub/b.o fs/myother/c.o mm/d.o
%.o:
	echo $@ $(KCOV_INSTRUMENT) >> $(O)/objects
`

func request(t *testing.T, more ...string) Request {
	t.Helper()
	files := fstest.MapFS{"Makefile": {Data: []byte(makefile)}, "arch/x86/Kconfig": {}, "fs/my/Makefile": {}}
	for _, name := range more {
		files[name] = &fstest.MapFile{}
	}
	r := Request{Source: filepath.Join(t.TempDir(), "linux"), Out: filepath.Join(t.TempDir(), "out"), Jobs: 1,
		Progress:    func(string) {},
		FileSystems: []FileSystem{fileSystem("my")}}
	check(t, os.CopyFS(r.Source, files))
	return r
}

func fileSystem(name string) FileSystem {
	config := specs.KernelConfig{Options: []string{"CONFIG_" + strings.ToUpper(name) + "_FS=y"},
		Cover: []string{"fs/" + name}}
	return FileSystem{Name: name, KernelConfig: config}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBuildFromTarball(t *testing.T) {
	r := request(t)
	check(t, exec.Command("tar", "-C", filepath.Dir(r.Source), "-czf", r.Source+".tar.gz", "linux").Run())
	r.Source += ".tar.gz"
	r.KASAN, r.Extra.Options = true, []string{"CONFIG_FUSE_FS=n"}
	check(t, build(t.Context(), r))
	objects, err := os.ReadFile(filepath.Join(r.Out, "objects"))
	check(t, err)
	if want := "fs/my/a.o y\nfs/my/sub/b.o y\nfs/myother/c.o n\nmm/d.o n\n"; string(objects) != want {
		t.Errorf("instrumented:\n%swant:\n%s", objects, want)
	}
	text, err := os.ReadFile(filepath.Join(r.Out, ".config"))
	check(t, err)
	c := parseConfig(string(text))
	if c["CONFIG_MY_FS"]+c["CONFIG_KCOV"]+c["CONFIG_KASAN"] != "yyy" || c["CONFIG_FUSE_FS"] != "" {
		t.Errorf("the configuration is:\n%s", text)
	}
	r.Progress = func(step string) {
		if strings.HasPrefix(step, "unpacking") {
			t.Error("the second build unpacks the source again")
		}
	}
	check(t, build(t.Context(), r))
}

func TestFileSystemThatTheSourceLacksIsLeftOutAndNamed(t *testing.T) {
	r, gone := request(t), fileSystem("absent")
	gone.Optional = true
	r.FileSystems = append(r.FileSystems, gone)
	var steps []string
	r.Progress = func(step string) { steps = append(steps, step) }
	check(t, build(t.Context(), r))
	if want := "leaving out absent: this source has no folder fs/absent"; steps[0] != want {
		t.Errorf("the steps are %q, want first %q", steps, want)
	}
}

func TestRefusals(t *testing.T) {
	for want, change := range map[string]func(*Request){
		"CONFIG_ABSENT=y (it is n)":  func(r *Request) { r.Extra.Options = []string{"CONFIG_ABSENT=y"} },
		"no folder fs/absent":        func(r *Request) { r.FileSystems = append(r.FileSystems, fileSystem("absent")) },
		"is not the source of Linux": func(r *Request) { r.Source = t.TempDir() },
		"is no folder, no file":      func(r *Request) { r.Source += "-absent" },
		"holds a build":              func(r *Request) { *r = request(t, ".config") },
		"choose another --out":       func(r *Request) { r.Out = r.Source },
		"lies in the source":         func(r *Request) { r.Out = filepath.Join(r.Source, "out") },
		"cannot work with the path":  func(r *Request) { r.Out += " 2" },
		"tar cannot unpack":          func(r *Request) { r.Source = filepath.Join(r.Source, "Makefile") },
	} {
		r := request(t)
		change(&r)
		if err := build(t.Context(), r); !errors.Is(err, kernel.ErrBadKernel) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneBuildAtATime(t *testing.T) {
	r := request(t)
	other, err := open(r)
	check(t, err)
	defer other.log.Close()
	if err := build(t.Context(), r); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("got %v", err)
	}
}

func TestMissingToolsAreNamedAtOnce(t *testing.T) {
	r := request(t)
	t.Setenv("PATH", t.TempDir())
	err := Build(t.Context(), r)
	if err == nil || !strings.Contains(err.Error(), "sudo apt-get install make gcc binutils flex bison bc") ||
		!strings.HasSuffix(err.Error(), "libelf-dev") {
		t.Errorf("got %v", err)
	}
}
