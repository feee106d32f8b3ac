package generator_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/specs"
)

const importedCalls = `ioctl$KEY(fd fd, cmd const[1], arg ptr[inout, key])
ioctl$HALT(fd fd, cmd const[2]) (disabled)
key [
	raw	array[int8, 3:9]
	fixed	stringnoz[` + "`00ff`" + `]
	none	void
	other	align64[fd]
	count	fmt[dec, int8[-3:-1]]
] [varlen]
`

func TestImportedIoctlIsGeneratedOnlyByName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "toy")
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	err := errors.Join(os.Mkdir(dir, 0o700), write("spec.toml", "extends = 'ext4'"),
		write("toy.txt", importedCalls), write("toy.txt.const", ""))
	set, loadErr := specs.Load(dir)
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	spec, _ := set.Get("toy")
	profile, err := spec.Profile(specs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, only := range [][]string{nil, {"ioctl"}} {
		if g, err := generator.New(spec, profile, only); err != nil || slices.Contains(g.Names(), "KEY") {
			t.Errorf("%q generates it, or fails: %v", only, err)
		}
	}
	if _, err := generator.New(spec, profile, []string{"HALT"}); err == nil || !strings.Contains(err.Error(), "was skipped") {
		t.Errorf("got %v", err)
	}
	g, err := generator.New(spec, profile, []string{"key"})
	if err != nil {
		t.Fatal(err)
	}
	text := g.Generate(rand.New(rand.NewPCG(1, 0)), nil, 200).String()
	for _, want := range []string{" raw=`", " fixed=`00ff`\n", " none=\n", " other=", " count=0xffff"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
