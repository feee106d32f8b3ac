package kernel

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/powercut/powercut/internal/cache"
)

// An unpacked package is a cache entry that holds these two.
const (
	unpackedImage   = "vmlinuz"
	unpackedModules = "modules"
)

const (
	debKind  = "debs"
	keptDebs = 8
)

var (
	packagedImage  = regexp.MustCompile(`^(boot/vmlinuz-[^/]+|(usr/)?lib/modules/[^/]+/vmlinuz[^/]*)$`)
	packagedModule = regexp.MustCompile(`^(?:usr/)?lib/modules/[^/]+/(modules\.builtin|.+\.ko(?:\.xz|\.zst|\.gz)?)$`)
)

func isDeb(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const magic = "!<arch>\ndebian-binary"
	start := make([]byte, len(magic))
	_, err = io.ReadFull(f, start)
	return err == nil && string(start) == magic
}

func fromDeb(ctx context.Context, c *cache.Cache, deb string) (*Kernel, error) {
	stamp, err := cache.FileStamp(deb)
	if err != nil {
		return nil, unreadable(err)
	}
	dir, err := c.Entry(ctx, debKind, cache.KeyOf(stamp), func(dir string) error {
		c.Trim(debKind, keptDebs-1)
		if err := unpack(ctx, deb, dir); err != nil {
			return err
		}
		return checkUnpacked(dir, deb)
	})
	if err != nil {
		return nil, err
	}
	return fromUnpacked(dir)
}

// checkUnpacked keeps a package that holds no kernel out of the cache.
func checkUnpacked(dir, source string) error {
	if _, err := readHeader(filepath.Join(dir, unpackedImage)); err != nil {
		return fmt.Errorf("%w: %s holds no x86-64 kernel image (boot/vmlinuz-*)", ErrBadKernel, source)
	}
	return nil
}

func fromUnpacked(dir string) (*Kernel, error) {
	image := filepath.Join(dir, unpackedImage)
	release, err := readRelease(image)
	if err != nil {
		return nil, err
	}
	k := &Kernel{BzImage: image, Release: release}
	if modules := filepath.Join(dir, unpackedModules); exists(modules) {
		k.modules = moduleDir{path: modules, layout: unpacked}
	}
	return k, nil
}

// unpack adds the image and the modules of a .deb to dir.
func unpack(ctx context.Context, deb, dir string) error {
	cmd := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", deb)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	archive, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return commandError(cmd, "dpkg", err, "")
	}
	extractErr := extract(archive, dir)
	archive.Close()
	runErr := cmd.Wait()
	_, writeFailed := errors.AsType[*fs.PathError](extractErr)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case writeFailed:
		return extractErr
	case runErr != nil:
		return fmt.Errorf("%w: %s is damaged: %w", ErrBadKernel, deb, commandError(cmd, "dpkg", runErr, stderr.String()))
	case extractErr != nil:
		return fmt.Errorf("%w: %s is damaged: %w", ErrBadKernel, deb, extractErr)
	}
	return nil
}

func extract(archive io.Reader, dir string) error {
	files := tar.NewReader(archive)
	for {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			// dpkg-deb fails if it cannot write the padding.
			_, err := io.Copy(io.Discard, archive)
			return err
		}
		if err != nil {
			return err
		}
		if name := unpackedName(file); name != "" {
			if err := writeFile(filepath.Join(dir, name), files); err != nil {
				return err
			}
		}
	}
}

// unpackedName returns where a file of the package goes, or "" to leave it out.
// A cleaned name that matches the patterns has no ".." to lead out of the entry.
func unpackedName(file *tar.Header) string {
	if file.Typeflag != tar.TypeReg {
		return ""
	}
	name := path.Clean(file.Name)
	if packagedImage.MatchString(name) {
		return unpackedImage
	}
	if match := packagedModule.FindStringSubmatch(name); match != nil {
		return path.Join(unpackedModules, match[1])
	}
	return ""
}

func writeFile(path string, contents io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, contents)
	return errors.Join(err, f.Close())
}
