package kernel

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// IsSourceName reports whether name is one of Debian's linux-source packages, a version of Linux, or "newest".
func IsSourceName(name string) bool {
	return isVersion(name) || strings.HasPrefix(name, sourcePrefix) && generalPackage.MatchString(name)
}

// SourcePackage returns what FetchSource is to fetch for a source's name. A package's name
// stands for itself. For a version or "newest" it asks the archives, and returns NAME=VERSION.
func SourcePackage(ctx context.Context, name string) (string, error) {
	if !isVersion(name) {
		return name, nil
	}
	var chosen debPackage
	err := withCatalog("", func(packages *catalog) (err error) {
		chosen, _, err = findSource(ctx, packages, name)
		return err
	})
	return chosen.String(), err
}

// FetchSource downloads one of Debian's linux-source packages into the folder
// scratch, and returns the path of the tarball that it holds.
func FetchSource(ctx context.Context, name, scratch string) (tarball string, err error) {
	err = withCatalog(scratch, func(packages *catalog) error {
		chosen, from, err := findSource(ctx, packages, name)
		if err != nil {
			return err
		}
		deb, _, err := from.download(ctx, chosen)
		if err != nil {
			return fmt.Errorf("cannot fetch %s: %w", chosen.name, err)
		}
		tarball = filepath.Join(scratch, "usr/src", chosen.name+".tar.xz")
		_, err = output(exec.CommandContext(ctx, "dpkg-deb", "--extract", deb, scratch), "dpkg")
		return err
	})
	return tarball, err
}

func findSource(ctx context.Context, packages *catalog, name string) (debPackage, apt, error) {
	chosen, from, err := packages.find(ctx, query{sourcePrefix, name})
	switch {
	case errors.Is(err, errNotListed):
		err = fmt.Errorf("%w: there is no file or package for the source %s; --source takes newest, or one of: %s",
			ErrBadKernel, name, packages.series(sourcePrefix))
	case err != nil && ctx.Err() == nil:
		err = fmt.Errorf("cannot fetch the source %s:\n%w", name, err)
	}
	return chosen, from, err
}
