// Package initramfs makes the guest's root file system out of the host's programs.
//
//	/init                   the agent
//	/bin/NAME               each program; /sbin, /usr/bin and /usr/sbin lead here
//	/lib/SONAME             their libraries; /lib64, /usr/lib and /usr/lib64 lead here
//	/modules/NNN-NAME.ko    to be loaded in the order of their names
//	/dev/console, and the empty folders /etc /mnt /proc /run /sys /tmp
package initramfs

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel"
)

const (
	imageKind  = "initramfs"
	imageName  = "initramfs.cpio"
	keptImages = 16
)

// Contents says what goes into an image.
type Contents struct {
	Agent  string // the path of the executable that becomes /init
	Kernel *kernel.Kernel
	// Modules must be in Kernel; OptionalModules are left out if they are not.
	Modules, OptionalModules []string
	// Programs are names for LookPath, or paths. Each keeps its base name even if
	// it is a symbolic link, since mkfs.ext4 and others act on their name.
	Programs []string
	Own      Own
}

// Image is an uncompressed newc archive in the cache.
type Image struct {
	Path string
	Key  cache.Key // changes when anything in the image does, or the kernel
}

// files maps paths in the guest, without the first slash, to paths on the host.
type files map[string]string

// Build returns the image for contents. Equal contents give equal bytes.
func Build(ctx context.Context, c *cache.Cache, contents Contents) (Image, error) {
	all, err := executables(contents)
	if err != nil {
		return Image{}, err
	}
	libs, err := libraries(ctx, c, all)
	if err != nil {
		return Image{}, err
	}
	own, err := contents.Own.compiled()
	if err != nil {
		return Image{}, err
	}
	maps.Copy(all, libs)
	maps.Copy(all, own)
	stamps, err := all.stamps()
	if err != nil {
		return Image{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(contents.Own.Scripts)) {
		stamps = append(stamps, name, contents.Own.Scripts[name])
	}
	key := cache.KeyOf(append(stamps, contents.Kernel.ID,
		strings.Join(contents.Modules, " "), strings.Join(contents.OptionalModules, " "))...)
	dir, err := c.Entry(ctx, imageKind, key, func(dir string) error {
		c.Trim(imageKind, keptImages-1)
		if err := contents.Kernel.CheckGuest(contents.Modules); err != nil {
			return err
		}
		modules, err := contents.Kernel.Modules(contents.Modules, contents.OptionalModules...)
		if err != nil {
			return err
		}
		return writeArchive(filepath.Join(dir, imageName), all, contents.Own.Scripts, modules)
	})
	if err != nil {
		return Image{}, err
	}
	return Image{Path: filepath.Join(dir, imageName), Key: key}, nil
}

// executables returns the host's part of the programs, and of the interpreters of those that are scripts.
func executables(contents Contents) (files, error) {
	found := files{"init": contents.Agent}
	programs := slices.Clone(contents.Programs)
	for _, name := range slices.Sorted(maps.Keys(contents.Own.Scripts)) {
		programs = append(programs, interpreters(contents.Own.Scripts[name])...)
	}
	for i := 0; i < len(programs); i++ {
		program := programs[i]
		_, own := contents.Own.Scripts[program]
		if own || firstFile(contents.Own.dirs("bin"), program) != "" || slices.Contains(programs[:i], program) {
			continue
		}
		path, err := LookPath(program)
		if err != nil {
			return nil, err
		}
		name := "bin/" + filepath.Base(program)
		if other, taken := found[name]; taken && other != path {
			return nil, fmt.Errorf("%s and %s would both be /%s in the guest; rename one", other, path, name)
		}
		found[name], programs = path, append(programs, interpreters(firstLine(path))...)
	}
	return found, nil
}

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func (f files) stamps() ([]string, error) {
	var stamps []string
	for _, name := range f.names() {
		stamp, err := cache.FileStamp(f[name])
		if err != nil {
			return nil, fmt.Errorf("the guest's /%s: %w", name, err)
		}
		stamps = append(stamps, name, stamp)
	}
	return stamps, nil
}
