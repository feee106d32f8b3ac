package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func withScript(t *testing.T) Program {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's $here")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "my.sh"), []byte("#!/bin/sh\nprintf '[%s]' \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return Program{Dir: dir}
}

func TestScriptsAndArgumentsSurviveAShell(t *testing.T) {
	p := withScript(t)
	p.Args = []string{"./my.sh", "", "a b", "it's", "$HOME", "*", "\n", "\xff"}
	for command, want := range map[string]string{
		p.String():        "[][a b][it's][$HOME][*][\n][\xff]",
		" ./my.sh;echo x": "[]x\n",
		"echo ./my.sh":    "./my.sh\n",
	} {
		if got, err := exec.Command("sh", "-c", p.Script(command)).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%q prints %q (%v), want %q", command, got, err, want)
		}
	}
}

func TestExecutable(t *testing.T) {
	p := withScript(t)
	for name, want := range map[string]string{"./my.sh": filepath.Join(p.Dir, "my.sh"), "./from-setup": "./from-setup", "/bin/sh": "/bin/sh", "my.sh": "", "": ""} {
		p.Args = []string{name}
		if got, err := p.Executable(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q and %v, want %q", name, got, err, want)
		}
	}
}

func TestHintNamesAFileThatTheProgramCannotSee(t *testing.T) {
	p := withScript(t)
	if hint := p.Hint([]string{"sh", "my.sh"}); !strings.Contains(hint, "/my.sh") || !strings.Contains(hint, "--setup 'cp ") {
		t.Errorf("got %q", hint)
	}
	if hint := p.Hint([]string{"./my.sh", "data"}); hint != "" {
		t.Errorf("got %q for a script that is found", hint)
	}
}
