package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/powercut/powercut/internal/host/cache"
)

// With returns k with the modules in some folders, which need not exist. They come
// before k's own, and those of an earlier folder before those of a later one.
func (k *Kernel) With(dirs []string) (*Kernel, error) {
	other, stamps := *k, []string{k.ID}
	for _, dir := range slices.Backward(dirs) {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, unreadable(err)
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); moduleSuffix.MatchString(path) {
				stamp, err := cache.FileStamp(path)
				if err != nil {
					return nil, unreadable(err)
				}
				other.added, stamps = append(slices.Clip(other.added), path), append(stamps, stamp)
			}
		}
	}
	if len(stamps) > 1 {
		other.ID = cache.KeyOf(stamps...).String()
	}
	return &other, nil
}

// Has returns nil if the module is built in or loadable. Unlike Modules, it does not look at what that needs.
func (k *Kernel) Has(name string) error {
	order, err := newLoadOrder(k)
	if err != nil {
		return unreadable(err)
	}
	name = moduleName(name)
	if path := order.paths[name]; slices.Contains(k.added, path) {
		file, err := readModule(path)
		if err != nil {
			return err
		}
		return order.fits(path, file)
	}
	if order.paths[name] == "" && !order.present[name] && k.modules.layout != monolithic {
		return &MissingModuleError{Release: k.Release, Module: name}
	}
	return nil
}

// fits refuses an added module that was built for another kernel.
func (o *loadOrder) fits(path string, file *moduleFile) error {
	if slices.Contains(o.added, path) && file.release != "" && file.release != o.release {
		return fmt.Errorf("%w: %s was built for Linux %s, not %s; choose that one with --kernel",
			ErrBadKernel, path, file.release, o.release)
	}
	return nil
}
