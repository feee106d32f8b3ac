package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/powercut/powercut/internal/host/cache"
)

// Fetched kernels are never trimmed: the archive drops old ones, so they may be irreplaceable.
// An entry of this kind is an unpacked kernel or, for a version or a release, holds the file choiceFile.
const fetchedKind = "kernels"

// choiceFile has the NAME=VERSION of a package, which is the key of the unpacked kernel.
const choiceFile = "package"

var (
	packageName = regexp.MustCompile(`^linux-image-[a-z0-9.+-]+$`)
	// kernelPart matches the dependencies in which a metapackage or a split package has its kernel.
	// The package linux-base, without a release, has only scripts.
	kernelPart = regexp.MustCompile(
		`(?:^|, *)(linux-(?:image-|binary-|modules-|base-\d)[a-z0-9.+-]+)(?: \(= ([^)]+)\))?`)
)

// isPackage reports whether name is a package's. It is not if a file or folder has that name.
func isPackage(name string) bool {
	return name == "" || packageName.MatchString(name) && filepath.Ext(name) != ".deb" && !exists(name)
}

// isChoice reports whether name leaves the choice of a package to powercut. A file or folder of that name wins.
func isChoice(name string) bool {
	return (isVersion(name) || releaseName.MatchString(name)) && !exists(name)
}

// choiceKey is the cache key of the package chosen for name. That of "newest" changes each day.
func choiceKey(name string, now time.Time) cache.Key {
	if name == newest {
		return cache.KeyOf(choiceFile, name, now.Format(time.DateOnly))
	}
	return cache.KeyOf(choiceFile, name)
}

// NeedsFetch reports whether Resolve would need the network.
func NeedsFetch(c *cache.Cache, name string) bool {
	if isChoice(name) {
		return !c.Has(fetchedKind, choiceKey(name, time.Now()))
	}
	return isPackage(name) && !c.Has(fetchedKind, cache.KeyOf(name))
}

// fromChoice returns the kernel for "newest", a version or a release. Names that lead to one package share its files.
func fromChoice(ctx context.Context, c *cache.Cache, name string, now time.Time) (*Kernel, error) {
	dir, err := c.Entry(ctx, fetchedKind, choiceKey(name, now), func(dir string) error {
		return withCatalog(dir, func(packages *catalog) error { return choose(ctx, c, packages, name, dir) })
	})
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, choiceFile))
	if err != nil {
		return nil, err
	}
	k, err := fromPackage(ctx, c, string(text))
	if err != nil {
		return nil, err
	}
	// A finding names its kernel's release, and must find that kernel after "newest" has moved on.
	_, err = c.Entry(ctx, fetchedKind, choiceKey(k.Release, now), func(dir string) error {
		return os.WriteFile(filepath.Join(dir, choiceFile), text, 0o644)
	})
	return k, err
}

// choose writes into dir the package that name stands for, once that package is in the cache.
func choose(ctx context.Context, c *cache.Cache, packages *catalog, name, dir string) error {
	chosen, from, err := findImage(ctx, packages, name)
	if err != nil {
		return err
	}
	_, err = c.Entry(ctx, fetchedKind, cache.KeyOf(chosen.String()), func(dir string) error {
		return fetch(ctx, from, chosen, dir)
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, choiceFile), []byte(chosen.String()), 0o644)
}

// fromPackage returns the kernel in the package NAME or NAME=VERSION, or the default one.
func fromPackage(ctx context.Context, c *cache.Cache, name string) (*Kernel, error) {
	build := func(dir string) error {
		return withCatalog(dir, func(packages *catalog) error {
			chosen, from, err := findImage(ctx, packages, name)
			if err != nil {
				return err
			}
			return fetch(ctx, from, chosen, dir)
		})
	}
	dir, err := c.Entry(ctx, fetchedKind, cache.KeyOf(name), build)
	if err == nil && lacksBuiltinList(dir) { // fetched without its linux-base package
		c.Drop(dir)
		dir, err = c.Entry(ctx, fetchedKind, cache.KeyOf(name), build)
	}
	if err != nil {
		return nil, err
	}
	return fromUnpacked(dir)
}

// findImage is catalog.find with errors that tell the user what to do.
func findImage(ctx context.Context, packages *catalog, name string) (debPackage, apt, error) {
	chosen, from, err := packages.find(ctx, query{imagePrefix, name})
	switch {
	case err == nil || ctx.Err() != nil:
	case name == "":
		err = fmt.Errorf("cannot fetch the default kernel, Debian's %s; --kernel takes one of your own:\n%w",
			defaultSeries, err)
	case name == newest:
		err = fmt.Errorf("cannot tell which kernel is the newest; one that was fetched before needs no network "+
			"if --kernel gives its release, as uname -r prints it:\n%w", err)
	case !errors.Is(err, errNotListed):
		err = fmt.Errorf("cannot fetch the kernel %s:\n%w", name, err)
	case isVersion(name):
		err = fmt.Errorf("%w: Debian has no Linux %s; --kernel takes newest, or the latest of a series: %s",
			ErrBadKernel, name, packages.series(imagePrefix))
	default:
		err = fmt.Errorf("%w: there is no file or package %s; `apt-cache search ^linux-image-` lists the packages",
			ErrBadKernel, name)
	}
	return chosen, from, err
}

// fetch unpacks into dir a package and those that hold the rest of its kernel.
// Debian drops some parts of an old kernel before others. That matters only if the kernel is incomplete without them.
func fetch(ctx context.Context, from apt, first debPackage, dir string) error {
	wanted := []debPackage{first}
	var gone []string
	for i := 0; i < len(wanted); i++ {
		listed, err := from.has(ctx, wanted[i])
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if !listed {
			gone = append(gone, wanted[i].name)
			continue
		}
		deb, depends, err := from.download(ctx, wanted[i])
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return fmt.Errorf("cannot fetch %s: %w", wanted[i].name, err)
		}
		if err := unpack(ctx, deb, dir); err != nil {
			return err
		}
		for _, match := range kernelPart.FindAllStringSubmatch(depends, -1) {
			if !slices.ContainsFunc(wanted, func(p debPackage) bool { return p.name == match[1] }) {
				wanted = append(wanted, debPackage{name: match[1], version: match[2]})
			}
		}
	}
	isModules := func(name string) bool { return strings.HasPrefix(name, "linux-modules-") }
	whole := exists(filepath.Join(dir, unpackedImage)) && exists(filepath.Join(dir, unpackedModules, builtinList))
	if len(gone) > 0 && (!whole || slices.ContainsFunc(gone, isModules)) {
		return fmt.Errorf("%w: the archive has %s but no longer %s; choose another version with --kernel",
			ErrBadKernel, first.name, strings.Join(gone, " and "))
	}
	return checkUnpacked(dir, first.name)
}
