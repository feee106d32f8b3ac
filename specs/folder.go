package specs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/powercut/powercut/internal/base/textfile"
	"github.com/powercut/powercut/specs/syzlang"
)

const (
	specFile    = "spec.toml"
	ioctlsFile  = "ioctls.txt"
	scriptsDir  = "bin"
	maxFileSize = 128 << 10
	maxScripts  = 64
)

// A folder is what has been read of one spec's folder.
type folder struct {
	root fs.FS
	dir  string // as messages call it
	abs  string // empty for a built-in one
	// texts has spec.toml, the descriptions, kernel.config and the scripts, by their paths in the folder.
	texts   map[string]string
	extends string
	imports []syzlang.Import
	unread  []syzlang.Skipped // what looks like half of an import
}

func (f *folder) name() string { return strings.ToLower(filepath.Base(f.place())) }

func (f *folder) place() string {
	if f.abs != "" {
		return f.abs
	}
	return f.dir
}

func (f *folder) file(name string) string { return filepath.Join(f.dir, name) }

// holdsSpec takes a spec.toml that cannot be examined for one, so that reading it says why.
func (f *folder) holdsSpec() bool {
	if info, err := fs.Stat(f.root, "."); err != nil || !info.IsDir() {
		return false
	}
	_, err := fs.Stat(f.root, specFile)
	return !errors.Is(err, fs.ErrNotExist)
}

func (f *folder) has(name string) bool {
	_, err := fs.Stat(f.root, name)
	return err == nil
}

// sub is for a name without a slash.
func (f *folder) sub(name string) *folder {
	root, _ := fs.Sub(f.root, name) // it refuses only a path that is not valid
	sub := &folder{root: root, dir: f.file(name)}
	if f.abs != "" {
		sub.abs = filepath.Join(f.abs, name)
	}
	return sub
}

func (f *folder) read() error {
	f.texts = map[string]string{}
	if err := f.readImports(); err != nil {
		return err
	}
	for _, name := range []string{specFile, ioctlsFile, kernelFile} {
		if _, imported := f.texts[name]; imported {
			continue
		}
		text, err := readText(f.root, name)
		if err == nil {
			f.texts[name] = text
		} else if name == specFile || !errors.Is(err, fs.ErrNotExist) {
			return fileError(f.file(name), err)
		}
	}
	own, err := parseOwn(f.file(specFile), f.texts[specFile])
	if err != nil {
		return err
	}
	f.extends = string(own.Extends)
	return f.readScripts()
}

// readScripts leaves out the other programs, which are looked at only when a guest is made.
func (f *folder) readScripts() error {
	entries, err := fs.ReadDir(f.root, scriptsDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fileError(f.file(scriptsDir), err)
	}
	scripts := 0
	for _, entry := range entries {
		name := path.Join(scriptsDir, entry.Name())
		if !isScript(f.root, name) {
			continue
		}
		text, err := readText(f.root, name)
		switch scripts++; {
		case err != nil:
			return fileError(f.file(name), err)
		case scripts > maxScripts:
			return fileError(f.file(scriptsDir), fmt.Errorf("it has more than the limit of %d scripts", maxScripts))
		case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
			return fileError(f.file(name), errors.New("a script must be UTF-8 text, or UTF-16 with a byte-order mark"))
		}
		f.texts[name] = text
	}
	return nil
}

func isScript(root fs.FS, name string) bool {
	if info, err := fs.Stat(root, name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := root.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16))
	text, _ := textfile.Decode(start)
	return strings.HasPrefix(text, "#!")
}

func readText(folder fs.FS, name string) (string, error) { return readUpTo(folder, name, maxFileSize) }

func readUpTo(folder fs.FS, name string, limit int64) (string, error) {
	info, err := fs.Stat(folder, name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("not a regular file")
	case info.Size() > limit:
		return "", fmt.Errorf("the file is larger than the limit of %d KiB", limit>>10)
	}
	text, err := fs.ReadFile(folder, name)
	if err != nil {
		return "", err
	}
	return textfile.Decode(text)
}
