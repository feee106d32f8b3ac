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
	"strconv"

	"github.com/powercut/powercut/internal/cache"
)

// Fetched kernels are never trimmed: the archive drops old ones, so they may be irreplaceable.
const fetchedKind = "kernels"

var (
	packageName    = regexp.MustCompile(`^linux-image-[a-z0-9.+-]+$`)
	defaultPackage = regexp.MustCompile(`^linux-image-6\.12\.(\d+)(\+[a-z0-9.+]+)?-amd64-unsigned$`)
	// kernelPart matches the dependencies in which a metapackage or a split package has its kernel.
	kernelPart = regexp.MustCompile(`(?:^|, *)(linux-(?:image|binary|modules)-[a-z0-9.+-]+)`)

	errNotListed = errors.New("not in the package lists")
)

// isPackage lets a file or folder win over a package of the same name.
func isPackage(name string) bool {
	return name == "" || packageName.MatchString(name) && filepath.Ext(name) != ".deb" && !exists(name)
}

func fromPackage(ctx context.Context, c *cache.Cache, name string, archives []archive) (*Kernel, error) {
	dir, err := c.Entry(ctx, fetchedKind, cache.KeyOf(name), func(dir string) error {
		return fetch(ctx, name, archives, dir)
	})
	if err != nil {
		return nil, err
	}
	return fromUnpacked(dir)
}

// fetch unpacks into dir the package from the first archive that delivers it.
func fetch(ctx context.Context, name string, archives []archive, dir string) error {
	scratch := filepath.Join(dir, "apt")
	var failures []error
	for i, from := range archives {
		debs, err := download(ctx, name, from, filepath.Join(scratch, strconv.Itoa(i)))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", from.title, err))
			continue
		}
		for _, deb := range debs {
			if err := unpack(ctx, deb, dir); err != nil {
				return err
			}
		}
		if err := checkUnpacked(dir, filepath.Base(debs[0])); err != nil {
			return err
		}
		return os.RemoveAll(scratch)
	}
	if name == "" {
		return fmt.Errorf("cannot fetch the default kernel, Debian's 6.12; --kernel takes one of your own:\n%w", errors.Join(failures...))
	}
	if errors.Is(failures[0], errNotListed) && errors.Is(failures[len(failures)-1], errNotListed) {
		return fmt.Errorf("%w: there is no file or package %s; `apt-cache search ^linux-image-` lists the packages", ErrBadKernel, name)
	}
	return fmt.Errorf("cannot fetch the kernel %s:\n%w", name, errors.Join(failures...))
}

// download returns the .deb files, in scratch, that make up a kernel.
func download(ctx context.Context, name string, from archive, scratch string) ([]string, error) {
	apt, err := newApt(scratch, from)
	if err != nil {
		return nil, err
	}
	if name, err = find(ctx, apt, name); err != nil {
		return nil, err
	}
	var debs []string
	for wanted := []string{name}; len(debs) < len(wanted); {
		deb, depends, err := apt.download(ctx, wanted[len(debs)])
		if err != nil {
			return nil, err
		}
		debs = append(debs, deb)
		for _, match := range kernelPart.FindAllStringSubmatch(depends, -1) {
			if !slices.Contains(wanted, match[1]) {
				wanted = append(wanted, match[1])
			}
		}
	}
	return debs, nil
}

// DefaultPackage asks the archives which package the default kernel would come from. It fetches only their lists.
func DefaultPackage(ctx context.Context) (string, error) {
	scratch, err := os.MkdirTemp("", "powercut-apt-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	var failures []error
	for i, from := range standardArchives() {
		var name string
		apt, err := newApt(filepath.Join(scratch, strconv.Itoa(i)), from)
		if err == nil {
			name, err = find(ctx, apt, "")
		}
		if err == nil {
			return name, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", from.title, err))
	}
	return "", errors.Join(failures...)
}

// find returns the package that name stands for, or errNotListed.
func find(ctx context.Context, apt apt, name string) (string, error) {
	listed, err := apt.packages(ctx, cmp.Or(name, "linux-image-"))
	if err != nil {
		return "", err
	}
	if name == "" {
		name = newestDefault(listed)
	}
	if !slices.Contains(listed, name) {
		return "", errNotListed
	}
	return name, nil
}

// newestDefault returns the general-purpose 6.12 with the highest patch level, or "".
func newestDefault(packages []string) string {
	newest, newestPatch := "", -1
	for _, name := range slices.Sorted(slices.Values(packages)) {
		if match := defaultPackage.FindStringSubmatch(name); match != nil {
			if patch, err := strconv.Atoi(match[1]); err == nil && patch >= newestPatch {
				newest, newestPatch = name, patch
			}
		}
	}
	return newest
}
