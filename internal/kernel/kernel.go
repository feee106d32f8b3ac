// Package kernel turns the argument of --kernel into an image that QEMU can boot and its modules.
package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/internal/cache"
)

// ErrBadKernel marks an error in the kernel that the user named, as opposed to a failure of the machine.
var ErrBadKernel = errors.New("bad kernel")

// Kernel is an x86-64 Linux kernel. Its files last until the cache is closed.
type Kernel struct {
	// Image is for QEMU's -kernel: the uncompressed vmlinux if it has a PVH entry point, else BzImage.
	Image   string
	BzImage string
	Release string // as uname -r prints it
	ID      string // changes when the image or a module does

	modules moduleDir
	added   []string // the files of more modules; the last of a name counts
}

// Resolve finds the kernel that name stands for: a bzImage, a build tree, a
// .deb file, the name of a Debian package or, if empty, Debian's newest 6.12.
// A package is fetched once and from then on needs no network.
func Resolve(ctx context.Context, c *cache.Cache, name string) (*Kernel, error) {
	k, err := locate(ctx, c, name)
	if err != nil {
		return nil, err
	}
	stamp, err := cache.FileStamp(k.BzImage)
	if err != nil {
		return nil, err
	}
	if k.Image, err = fastestImage(ctx, c, k.BzImage, cache.KeyOf(stamp)); err != nil {
		return nil, err
	}
	stamps, err := k.modules.stamps()
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the modules of %s: %w", ErrBadKernel, name, err)
	}
	k.ID = cache.KeyOf(append(stamps, stamp, filepath.Base(k.Image))...).String()
	return k, nil
}

// NeedsFetch reports whether Resolve would have to download the kernel.
func NeedsFetch(c *cache.Cache, name string) bool {
	return isPackage(name) && !c.Has(fetchedKind, cache.KeyOf(name))
}

func locate(ctx context.Context, c *cache.Cache, name string) (*Kernel, error) {
	if isPackage(name) {
		return fromPackage(ctx, c, name, standardArchives())
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: %s is no file, no folder and no package name of the form linux-image-…", ErrBadKernel, name)
	case err != nil:
		return nil, unreadable(err)
	case info.IsDir():
		return fromBuildTree(path)
	case !info.Mode().IsRegular():
		return nil, notAKernel(path)
	case isDeb(path):
		return fromDeb(ctx, c, path)
	default:
		return fromImage(path)
	}
}

func fromBuildTree(tree string) (*Kernel, error) {
	image := filepath.Join(tree, "arch/x86/boot/bzImage")
	if _, err := os.Stat(image); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the folder %s has no arch/x86/boot/bzImage; run make in it first", ErrBadKernel, tree)
	}
	release, err := readRelease(image)
	if err != nil {
		return nil, err
	}
	k := &Kernel{BzImage: image, Release: release}
	if exists(filepath.Join(tree, builtinList)) || exists(filepath.Join(tree, orderList)) {
		k.modules = moduleDir{path: tree, layout: buildTree}
	}
	return k, nil
}

// fromImage prefers the modules that came with the image to the host's of the same release.
func fromImage(image string) (*Kernel, error) {
	release, err := readRelease(image)
	if err != nil {
		return nil, err
	}
	k := &Kernel{BzImage: image, Release: release}
	beside := filepath.Dir(image)
	for _, root := range []string{beside, filepath.Join(beside, ".."), filepath.Join(beside, "../usr"), "/"} {
		if dir, err := filepath.EvalSymlinks(filepath.Join(root, "lib/modules", release)); err == nil {
			k.modules = moduleDir{path: dir, layout: installed}
			break
		}
	}
	return k, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w; use a copy that you can read, or the kernel's .deb", ErrBadKernel, err)
	}
	return fmt.Errorf("%w: %w", ErrBadKernel, err)
}

func notAKernel(path string) error {
	return fmt.Errorf("%w: %s is neither an x86 bzImage (vmlinuz) nor a .deb", ErrBadKernel, path)
}
