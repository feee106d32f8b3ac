package apprun

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/powercut/powercut/internal/base/shell"
	"github.com/powercut/powercut/internal/engine/app"
)

// Executable returns the file to run.
// A relative path that leads nowhere from Dir stays as it is, since Setup may make it.
func Executable(p app.Program) (string, error) {
	name := p.Args[0]
	if inDir(p, name) {
		name = filepath.Join(p.Dir, name)
	} else if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return name, nil
	}
	path, err := exec.LookPath(name)
	if failure, ok := errors.AsType[*exec.Error](err); ok && !errors.Is(err, exec.ErrDot) {
		return "", fmt.Errorf("cannot run %s: %w", shell.Quote(p.Args[0]), failure.Err)
	}
	return filepath.Abs(path)
}

var firstWord = regexp.MustCompile(`^\s*([^\s;&|<>()'"$=\\` + "`" + `]+)(?:$|[\s;&|<>])`)

// shellScript returns a shell command so that it works from another folder,
// if it starts with a relative path to a file in Dir.
func shellScript(p app.Program, command string) string {
	if m := firstWord.FindStringSubmatch(command); m != nil && inDir(p, m[1]) {
		return shell.Quote(p.Dir) + "/" + strings.TrimLeft(command, " \t\r\n\f")
	}
	return command
}

func inDir(p app.Program, path string) bool { return strings.Contains(path, "/") && has(p, path) }

func has(p app.Program, path string) bool {
	info, err := os.Stat(filepath.Join(p.Dir, path))
	return err == nil && info.Mode().IsRegular() && !filepath.IsAbs(path)
}

// hintFor explains a likely cause of a failure: one of a command's later words names a file that is only in Dir.
func hintFor(p app.Program, words []string) string {
	for i, word := range words {
		if has(p, word) && (i > 0 || !inDir(p, word)) {
			file := shell.Quote(filepath.Join(p.Dir, word))
			return fmt.Sprintf("It runs in the file system under test, not in your current folder. "+
				"There your file is %s, and read-only.\n"+
				"To test it, copy it in: --setup %s", file, shell.Quote("cp "+file+" ."))
		}
	}
	return ""
}
