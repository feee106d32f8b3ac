package generator_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// Recorded measurements name these workloads by their seeds.
func TestPortableSeedsNeverChange(t *testing.T) {
	sum := sha256.New()
	for seed := range uint64(150) {
		fmt.Fprint(sum, generate(seed, generator.Options{Ops: 6 + int(seed%30)}))
	}
	if got, want := fmt.Sprintf("%x", sum.Sum(nil)[:6]), "4056945724b5"; got != want {
		t.Errorf("the workloads have the sum %s, want %s", got, want)
	}
}

// vfat lacks the verbs mknod and whiteout, which must not disable the short names either.
func TestShortNamesWinOverVerbs(t *testing.T) {
	const own = `version = 1
extends = "vfat"
[[operation]]
name = "mknod"
args = ["P"]
call = ["MINE", "{P}"]
[[command]]
name = "whiteout"
run = ["true"]
[[command]]
name = "noreplace"
run = ["true"]
`
	dir := filepath.Join(t.TempDir(), "mine")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(dir, 0o755))
	check(os.WriteFile(filepath.Join(dir, "spec.toml"), []byte(own), 0o644))
	check(os.WriteFile(filepath.Join(dir, "ioctls.txt"), []byte("ioctl$MINE(fd fd, cmd const[0x1234])\n"), 0o644))
	set, err := specs.Load(filepath.Dir(dir))
	check(err)
	spec, err := set.Get("mine")
	check(err)
	w, err := workload.Parse("stored.pcw", []byte("mknod .\nwhiteout\nnoreplace"), spec.Ioctls())
	check(err)
	for _, op := range w.Ops {
		if op.Call == nil {
			t.Errorf("%s is the built-in verb", op)
		}
	}

	profile, err := spec.Profile(specs.Options{})
	check(err)
	g, err := generator.New(spec, profile, nil)
	check(err)
	var text strings.Builder
	for _, w := range evolve(g, 60, 1) {
		checkShape(t, w, spec.Ioctls())
		text.WriteString(w.String())
	}
	for _, want := range []string{"? mknod ", "? whiteout\n", "? noreplace\n"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no workload has %q", want)
		}
	}
}
