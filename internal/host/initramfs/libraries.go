package initramfs

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/u-root/u-root/pkg/ldd"

	"github.com/powercut/powercut/internal/host/cache"
)

const (
	librariesKind = "libraries"
	keptLists     = 64
	// glibc opens this by name when a thread exits or is cancelled, so ldd does not list it.
	unwinder = "libgcc_s.so.1"
)

// libraries returns what the executables need to start. Asking the loader takes
// a process for each, so the answer is kept until the host's libraries change.
func libraries(ctx context.Context, c *cache.Cache, executables files) (files, error) {
	stamps, err := executables.stamps()
	if err != nil {
		return nil, err
	}
	// ldconfig rewrites this after every installation. Not every host has one.
	loaderCache, _ := cache.FileStamp("/etc/ld.so.cache")
	key := cache.KeyOf(append(stamps, loaderCache, os.Getenv("LD_LIBRARY_PATH"))...)
	dir, err := c.Entry(ctx, librariesKind, key, func(dir string) error {
		c.Trim(librariesKind, keptLists-1)
		found, err := askLoader(executables)
		if err != nil {
			return err
		}
		list, err := json.Marshal(found)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "list.json"), list, 0o644)
	})
	if err != nil {
		return nil, err
	}
	defer c.Release(dir)
	list, err := os.ReadFile(filepath.Join(dir, "list.json"))
	if err != nil {
		return nil, err
	}
	var found files
	if err := json.Unmarshal(list, &found); err != nil {
		return nil, fmt.Errorf("%s is damaged; remove it: %w", dir, err)
	}
	return found, nil
}

// askLoader puts every library in /lib, wherever the host has it, as the guest has no ld.so.cache.
func askLoader(executables files) (files, error) {
	found := files{}
	for _, name := range executables.names() {
		program := executables[name]
		paths, err := ldd.List(program)
		if err != nil {
			return nil, fmt.Errorf("cannot list the libraries of %s: %w", program, err)
		}
		if len(paths) == 0 {
			continue
		}
		loader := paths[0]
		if dir := strings.TrimPrefix(filepath.Dir(loader), "/"); dir != "lib" && !slices.Contains(libAliases(), dir) {
			found[filepath.Join(dir, filepath.Base(loader))] = loader
		}
		for _, path := range slices.Sorted(slices.Values(paths)) {
			found["lib/"+filepath.Base(path)] = path
		}
	}
	if libc, ok := found["lib/libc.so.6"]; ok && found["lib/"+unwinder] == "" {
		path := filepath.Join(filepath.Dir(libc), unwinder)
		if _, err := os.Stat(path); err == nil {
			found["lib/"+unwinder] = path
		}
	}
	return found, nil
}

// libAliases are the folders, other than lib, that the loaders of common distributions search unasked.
func libAliases() []string { return []string{"lib64", "usr/lib", "usr/lib64"} }
