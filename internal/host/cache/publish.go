package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/base/filelock"
)

// Above this many files, as in a kernel's modules, one syncfs beats an fsync of each.
const manyFiles = 100

// publish gives draft its checksums, makes it durable, moves it to dir and returns
// a shared lock on it. What was at dir goes to trash.
// The rename itself need not be durable: without it the entry is built again.
func publish(draft, dir, trash string) (*filelock.Lock, error) {
	if err := writeSums(draft); err != nil {
		return nil, err
	}
	if err := syncTree(draft); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	held, err := tryLock(draft, filelock.Shared)
	if err != nil {
		return nil, err
	}
	if held == nil {
		return nil, fmt.Errorf("%s was removed while it was being built", draft)
	}
	err = os.Rename(dir, trash)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(draft, dir)
	}
	if err != nil {
		held.Release()
		return nil, err
	}
	return held, nil
}

func syncTree(root string) error {
	var paths []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		return err
	}
	if len(paths) > manyFiles {
		return syncWith(root, unix.Syncfs)
	}
	for _, path := range paths {
		if err := syncWith(path, unix.Fsync); err != nil {
			return err
		}
	}
	return nil
}

func syncWith(path string, call func(fd int) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := call(int(f.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: path, Err: err}
	}
	return nil
}
