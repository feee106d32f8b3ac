package kernel

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
)

// FetchSource downloads one of Debian's linux-source packages into the folder
// scratch, and returns the path of the tarball that it holds.
func FetchSource(ctx context.Context, name, scratch string) (string, error) {
	var failures []error
	unlisted := true
	for i, from := range standardArchives() {
		debs, err := download(ctx, name, from, filepath.Join(scratch, strconv.Itoa(i)))
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", from.title, err))
			unlisted = unlisted && errors.Is(err, errNotListed)
			continue
		}
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--extract", debs[0], scratch), "dpkg"); err != nil {
			return "", err
		}
		return filepath.Join(scratch, "usr/src", name+".tar.xz"), nil
	}
	if unlisted {
		return "", fmt.Errorf("%w: there is no file or package %s; `apt-cache search ^linux-source-` lists the packages", ErrBadKernel, name)
	}
	return "", fmt.Errorf("cannot fetch %s:\n%w", name, errors.Join(failures...))
}
