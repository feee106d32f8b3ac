package specs

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

const (
	specFile    = "spec.toml"
	ioctlsFile  = "ioctls.txt"
	maxFileSize = 128 << 10
)

//go:embed */spec.toml */ioctls.txt */kernel.config
var builtIn embed.FS

// Set is the file systems known. It is safe for concurrent use.
type Set struct {
	specs map[string]*Spec
}

// Spec is one file system, as its folder describes it.
type Spec struct {
	name   string
	doc    *document
	ioctls *syzlang.Description
	kernel KernelConfig
	set    *Set
	texts  map[string]string // of spec.toml and ioctls.txt; nil for a built-in spec
}

// Load reads the built-in specs and then those in dirs. Each of dirs holds one
// folder per spec, or is such a folder itself. A later spec replaces an earlier
// one of the same name. A fault in a file is a *workload.Error.
func Load(dirs ...string) (*Set, error) {
	set := &Set{specs: map[string]*Spec{}}
	if err := set.addAll(builtIn, "specs"); err != nil {
		return nil, err
	}
	for _, spec := range set.specs {
		spec.texts = nil
	}
	for _, dir := range dirs {
		if err := set.addAll(os.DirFS(dir), dir); err != nil {
			return nil, err
		}
	}
	return set, nil
}

// Names lists the file systems in alphabetical order.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.specs)) }

// Get finds a file system by its name, in any case.
func (s *Set) Get(name string) (*Spec, error) {
	spec, ok := s.specs[strings.ToLower(name)]
	if !ok {
		return nil, fmt.Errorf("unknown file system %q; the known ones are %s", name, strings.Join(s.Names(), ", "))
	}
	return spec, nil
}

// addAll adds the specs in root, which messages call dir.
func (s *Set) addAll(root fs.FS, dir string) error {
	if _, err := fs.Stat(root, "."); err != nil {
		return fileError(dir, err)
	}
	if _, err := fs.Stat(root, specFile); err == nil {
		return s.add(root, dir)
	}
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		return fileError(dir, err)
	}
	found := false
	for _, entry := range entries {
		if info, err := fs.Stat(root, entry.Name()); err != nil || !info.IsDir() {
			continue
		}
		folder, err := fs.Sub(root, entry.Name())
		if err != nil {
			return fileError(dir, err)
		}
		if _, err := fs.Stat(folder, specFile); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := s.add(folder, filepath.Join(dir, entry.Name())); err != nil {
			return err
		}
		found = true
	}
	if !found {
		return fileError(dir, errors.New("no specs here: each is a folder that holds a "+specFile))
	}
	return nil
}

func (s *Set) add(folder fs.FS, dir string) error {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return fileError(dir, err)
	}
	spec := &Spec{name: strings.ToLower(filepath.Base(abs)), set: s}

	file := filepath.Join(dir, ioctlsFile)
	text, err := readText(folder, ioctlsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fileError(file, err)
	}
	spec.texts = map[string]string{ioctlsFile: text}
	if spec.ioctls, err = syzlang.Parse(file, text); err != nil {
		return err
	}

	file = filepath.Join(dir, specFile)
	if text, err = readText(folder, specFile); err != nil {
		return fileError(file, err)
	}
	spec.texts[specFile] = text
	if spec.doc, err = parseDocument(file, text, spec.ioctls); err != nil {
		return err
	}
	if spec.kernel, err = loadKernelConfig(folder, dir); err != nil {
		return err
	}
	s.specs[spec.name] = spec
	return nil
}

func readText(folder fs.FS, name string) (string, error) {
	info, err := fs.Stat(folder, name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("not a regular file")
	case info.Size() > maxFileSize:
		return "", fmt.Errorf("the file is larger than the limit of %d KiB", maxFileSize>>10)
	}
	text, err := fs.ReadFile(folder, name)
	if err != nil {
		return "", err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), err
}

func fileError(file string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &workload.Error{File: file, Cause: err}
}
