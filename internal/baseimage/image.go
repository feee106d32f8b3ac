// Package baseimage opens the disk image that a user starts from, raw or qcow2, as a raw file.
// It never changes the user's files.
package baseimage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/internal/cache"
)

// ErrUnusable marks an error that lies with the image, not with powercut or its environment.
var ErrUnusable = errors.New("cannot use the image")

// Image is a raw disk image, open for reading only. The caller closes it.
type Image struct {
	*os.File
	// Path is the absolute name of the raw file: the user's own, or a conversion in the cache.
	Path string
	// ID changes when the user's file does, or any file behind it.
	ID string

	size int64
}

// Temporary makes an image of a raw file of a size, which needs no name. It has no Path and no ID.
func Temporary(f *os.File, size int64) *Image { return &Image{File: f, size: size} }

// Size returns the disk's size in bytes.
func (i *Image) Size() int64 { return i.size }

// Open opens the file or block device at path. A qcow2 image is flattened into c the first time
// that it is seen, and stays there at least until c is closed. Anything else is
// taken to be raw.
func Open(ctx context.Context, c *cache.Cache, path string) (*Image, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	img, err := openRaw(abs)
	if err != nil {
		return nil, unusable(path, err)
	}
	qcow2, err := img.isQcow2()
	if err != nil {
		return nil, errors.Join(unusable(path, err), img.Close())
	}
	if !qcow2 {
		key, err := identify([]string{abs})
		if err != nil {
			return nil, errors.Join(unusable(path, err), img.Close())
		}
		img.ID = key.String()
		return img, nil
	}
	if err := img.Close(); err != nil {
		return nil, err
	}
	return openQcow2(ctx, c, abs)
}

// CheckRaw refuses a file that Open would take for qcow2.
func CheckRaw(path string) error {
	img, err := openRaw(path)
	if err != nil {
		return err
	}
	defer img.Close()
	qcow2, err := img.isQcow2()
	if qcow2 {
		return unusable(path, errors.New("it is not raw"))
	}
	return err
}

func (i *Image) isQcow2() (bool, error) {
	var magic [len(qcow2Magic)]byte
	if _, err := i.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return string(magic[:]) == qcow2Magic, nil
}

func openRaw(path string) (*Image, error) {
	// Look first, because opening a named pipe would wait for a writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if kind := info.Mode().Type(); kind != 0 && kind != fs.ModeDevice {
		return nil, errors.New("it is neither a file nor a block device")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekEnd) // Stat has no size for a block device
	if err == nil && size == 0 {
		err = errors.New("it is empty")
	}
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Image{File: f, Path: path, size: size}, nil
}

func identify(files []string) (cache.Key, error) {
	stamps := make([]string, len(files))
	for i, file := range files {
		var err error
		if stamps[i], err = cache.FileStamp(file); err != nil {
			return cache.Key{}, err
		}
	}
	return cache.KeyOf(stamps...), nil
}

func unusable(path string, cause error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok && filepath.Base(pathErr.Path) == filepath.Base(path) {
		cause = pathErr.Err // name the file once
	}
	return fmt.Errorf("%w %s: %w", ErrUnusable, path, cause)
}
