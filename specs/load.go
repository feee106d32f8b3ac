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
	"sync"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

//go:embed */spec.toml */ioctls.txt */kernel.config */bin/*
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
	chain  []*folder // those of the specs that it extends, and last its own
}

// parseBuiltIn does its work once. What it has parsed never changes, so all sets share it.
var parseBuiltIn = sync.OnceValues(func() (*Set, error) {
	set := &Set{specs: map[string]*Spec{}}
	return set, set.addAll(&folder{root: builtIn, dir: "specs"})
})

// Load reads the built-in specs and then those in dirs. Each of dirs holds one
// folder per spec, or is such a folder itself. A later spec replaces an earlier
// one of the same name. A fault in a file is a *workload.Error.
func Load(dirs ...string) (*Set, error) {
	parsed, err := parseBuiltIn()
	if err != nil {
		return nil, err
	}
	set := &Set{specs: map[string]*Spec{}}
	for name, spec := range parsed.specs {
		own := *spec
		own.set = set
		set.specs[name] = &own
	}
	for _, dir := range dirs {
		abs, err := filepath.Abs(dir)
		if err != nil {
			return nil, fileError(dir, err)
		}
		if err := set.addAll(&folder{root: os.DirFS(dir), dir: dir, abs: abs}); err != nil {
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

// addAll adds the specs in dir, all at once so that their order does not matter.
func (s *Set) addAll(dir *folder) error {
	folders, err := specsIn(dir)
	if err != nil {
		return err
	}
	added := map[string]*Spec{}
	for _, f := range folders {
		chain, err := s.chainOf(f, folders, nil)
		if err != nil {
			return err
		}
		spec := &Spec{name: f.name(), set: s, chain: chain}
		if err := spec.parse(); err != nil {
			return err
		}
		added[spec.name] = spec
	}
	maps.Copy(s.specs, added)
	return nil
}

func specsIn(dir *folder) (folders []*folder, err error) {
	entries, err := fs.ReadDir(dir.root, ".")
	if err != nil {
		return nil, fileError(dir.dir, err)
	}
	if dir.holdsSpec() {
		return []*folder{dir}, dir.read()
	}
	for _, entry := range entries {
		if f := dir.sub(entry.Name()); f.root != nil && f.holdsSpec() {
			if err := f.read(); err != nil {
				return nil, err
			}
			folders = append(folders, f)
		}
	}
	if len(folders) == 0 {
		return nil, fileError(dir.dir, errors.New("no specs here: each is a folder that holds a "+specFile))
	}
	return folders, nil
}

func fileError(file string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &workload.Error{File: file, Cause: err}
}
