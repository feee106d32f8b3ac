package kernel

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Module is a loadable kernel module.
type Module struct {
	Name string // with _ for -
	Data []byte // uncompressed
}

// MissingModuleError says that a module is neither built in nor loadable. It is an ErrBadKernel.
type MissingModuleError struct {
	Release  string
	Module   string
	NeededBy string // the module that depends on it, if it was not asked for itself
}

func (e *MissingModuleError) Error() string {
	text := fmt.Sprintf("kernel %s has no module %s, built in or loadable", e.Release, e.Module)
	if e.NeededBy != "" {
		text += ", which " + e.NeededBy + " needs"
	}
	return text + "; build the kernel with it, or choose another with --kernel"
}

func (e *MissingModuleError) Unwrap() error { return ErrBadKernel }

// Modules returns what must be loaded, in order, for the guest to have the named
// modules, and the optional ones that this kernel has. Those come first, so they
// can supply what the others look up as they load. A kernel that came with no
// information on modules is taken to have everything built in.
func (k *Kernel) Modules(names []string, optional ...string) ([]Module, error) {
	order, err := newLoadOrder(k)
	if err != nil {
		return nil, unreadable(err)
	}
	for _, name := range optional {
		if err := order.addOptional(moduleName(name)); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if err := order.add(moduleName(name), ""); err != nil {
			return nil, err
		}
	}
	for len(order.after) > 0 {
		after := order.after
		order.after = nil
		if err := order.addSoft(after); err != nil {
			return nil, err
		}
	}
	return order.modules, nil
}

// loadOrder does the work of depmod and modprobe, since a .deb comes without modules.dep.
type loadOrder struct {
	release    string
	added      []string
	monolithic bool              // what is not in paths is built in
	paths      map[string]string // of the loadable modules, by name
	present    map[string]bool   // built in, in modules, or on its way there
	modules    []Module
	after      []string // soft dependencies to add last, since they may depend on modules still on their way
}

func newLoadOrder(k *Kernel) (*loadOrder, error) {
	files, err := k.modules.files()
	if err != nil {
		return nil, err
	}
	builtin, err := k.modules.list(builtinList)
	if err != nil {
		return nil, err
	}
	o := &loadOrder{release: k.Release, added: k.added, monolithic: k.modules.layout == monolithic,
		paths: map[string]string{}, present: map[string]bool{}}
	for _, file := range append(files, k.added...) {
		o.paths[moduleName(file)] = file // the last wins: updates/ over kernel/
	}
	for _, file := range builtin {
		o.present[moduleName(file)] = true
	}
	return o, nil
}

func (o *loadOrder) add(name, neededBy string) error {
	if o.present[name] {
		return nil
	}
	path, ok := o.paths[name]
	if !ok && o.monolithic {
		return nil
	}
	if !ok {
		return &MissingModuleError{Release: o.release, Module: name, NeededBy: neededBy}
	}
	file, err := readModule(path)
	if err != nil {
		return err
	}
	if err := o.fits(path, file); err != nil {
		return err
	}
	o.present[name] = true
	if err := o.addSoft(file.before); err != nil {
		return err
	}
	for _, dependency := range file.depends {
		if err := o.add(dependency, name); err != nil {
			return err
		}
	}
	o.modules = append(o.modules, Module{Name: name, Data: file.data})
	o.after = append(o.after, file.after...)
	return nil
}

// addOptional changes nothing if the module, or one that it needs, is missing.
func (o *loadOrder) addOptional(name string) error {
	before := *o
	before.present = maps.Clone(o.present)
	err := o.add(name, "")
	if _, missing := errors.AsType[*MissingModuleError](err); missing {
		*o = before
		return nil
	}
	return err
}

func (o *loadOrder) addSoft(aliases []string) error {
	for _, alias := range aliases {
		name, err := o.provider(alias)
		if err != nil {
			return err
		}
		if err := o.addOptional(name); err != nil {
			return err
		}
	}
	return nil
}

// provider returns the module behind an alias, or else the alias itself.
//
// File systems use aliases to name checksums. Unpacking thousands of modules to
// learn theirs would take many seconds, so only those in crypto/ whose names begin
// like the algorithm are read. That also leaves out the versions in arch/, which
// refuse to load on a CPU without their instructions.
func (o *loadOrder) provider(alias string) (string, error) {
	if _, ok := o.paths[alias]; ok {
		return alias, nil
	}
	algorithm := strings.TrimPrefix(alias, "crypto_")
	prefix := algorithm[:min(len(algorithm), 3)]
	for _, name := range slices.Sorted(maps.Keys(o.paths)) {
		dir := filepath.Dir(o.paths[name])
		if !strings.HasPrefix(name, prefix) || filepath.Base(dir) != "crypto" ||
			strings.HasSuffix(dir, "/arch/x86/crypto") {
			continue
		}
		file, err := readModule(o.paths[name])
		if err != nil {
			return "", err
		}
		if slices.Contains(file.aliases, alias) {
			return name, nil
		}
	}
	return alias, nil
}
