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

	"github.com/powercut/powercut/internal/host/cache"
)

// An unpacked package is a cache entry that holds these.
const (
	unpackedImage   = "vmlinuz"
	unpackedModules = "modules"
	unpackedConfig  = "config"
)

const (
	debKind  = "debs"
	keptDebs = 8
)

var (
	packagedImage  = regexp.MustCompile(`^(boot/vmlinuz-[^/]+|(usr/)?lib/modules/[^/]+/vmlinuz[^/]*)$`)
	packagedConfig = regexp.MustCompile(`^(boot/config-[^/]+|(usr/)?lib/modules/[^/]+/config)$`)
	packagedModule = regexp.MustCompile(`^(?:usr/)?lib/modules/[^/]+/(modules\.builtin|.+\.ko(?:\.xz|\.zst|\.gz)?)$`)
	// partFile matches the file of one part of a split kernel, and gives its release and its _VERSION_ARCH.deb.
	partFile = regexp.MustCompile(
		`^linux-(?:image|binary|modules|base)-(?:unsigned-)?(\d[^_]*?)(?:-unsigned)?(_.+\.deb)$`)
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
	parts := append(otherParts(deb), deb)
	var stamps []string
	for _, part := range parts {
		stamp, err := cache.FileStamp(part)
		if err != nil {
			return nil, unreadable(err)
		}
		stamps = append(stamps, stamp)
	}
	dir, err := c.Entry(ctx, debKind, cache.KeyOf(stamps...), func(dir string) error {
		c.Trim(debKind, keptDebs-1)
		for _, part := range parts {
			if err := unpack(ctx, part, dir); err != nil {
				return err
			}
		}
		return checkUnpacked(dir, deb)
	})
	if err != nil {
		return nil, err
	}
	return fromUnpacked(dir)
}

// otherParts returns the packages beside deb that hold the rest of its kernel, by the names that apt gives them.
func otherParts(deb string) []string {
	match := partFile.FindStringSubmatch(filepath.Base(deb))
	if match == nil {
		return nil
	}
	var parts []string
	for _, kind := range []string{"base", "modules", "binary-unsigned", "binary"} {
		part := filepath.Join(filepath.Dir(deb), "linux-"+kind+"-"+match[1]+match[2])
		if part != deb && exists(part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// checkUnpacked keeps a package that holds no kernel, or a part of one, out of the cache.
func checkUnpacked(dir, source string) error {
	h, err := readHeader(filepath.Join(dir, unpackedImage))
	if err != nil {
		return fmt.Errorf("%w: %s holds no x86-64 kernel image (vmlinuz); "+
			"Debian's newer kernels have it in linux-binary-RELEASE, which must lie in the same folder",
			ErrBadKernel, source)
	}
	if lacksBuiltinList(dir) {
		return fmt.Errorf("%w: %s has modules but no %s; Debian's newer kernels have it in linux-base-%s, "+
			"which must lie in the same folder", ErrBadKernel, source, builtinList, h.release)
	}
	return nil
}

// lacksBuiltinList reports whether an unpacked kernel has modules, but nothing that says what is built in.
func lacksBuiltinList(dir string) bool {
	modules := filepath.Join(dir, unpackedModules)
	return exists(modules) && !exists(filepath.Join(modules, builtinList))
}

func fromUnpacked(dir string) (*Kernel, error) {
	image := filepath.Join(dir, unpackedImage)
	release, err := readRelease(image)
	if err != nil {
		return nil, err
	}
	k := &Kernel{BzImage: image, Release: release, config: filepath.Join(dir, unpackedConfig)}
	if modules := filepath.Join(dir, unpackedModules); exists(modules) {
		k.modules = moduleDir{path: modules, layout: unpacked}
	}
	return k, nil
}

// unpack adds the image, the configuration and the modules of a .deb to dir.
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
		return fmt.Errorf("%w: %s is damaged: %w",
			ErrBadKernel, deb, commandError(cmd, "dpkg", runErr, stderr.String()))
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
	if packagedConfig.MatchString(name) {
		return unpackedConfig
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
