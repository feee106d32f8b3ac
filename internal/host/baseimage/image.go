// Package baseimage opens the disk image that a run starts from, as one file that QEMU and Go can both read.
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

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/snapshots"
)

// ErrUnusable marks an error that lies with the image, not with powercut or its environment.
var ErrUnusable = errors.New("cannot use the image")

// Image is a disk image, open for reading only. It is a snapshots.Sparse. The caller closes it.
type Image struct {
	// File is raw, or else as snapshots.Pack writes it.
	File *os.File
	// Path is the absolute name of File: the user's own, or an entry in the cache.
	Path string
	// ID changes when the user's file does, or any file behind it.
	ID string

	snapshots.Sparse
}

// Close closes the file.
func (i *Image) Close() (err error) {
	disks, several := i.Sparse.(joined)
	if !several {
		return i.File.Close()
	}
	for _, disk := range disks {
		err = errors.Join(err, disk.Close())
	}
	return err
}

// Open opens the file or block device at path as a raw file. A qcow2 image is flattened into c the first time
// that it is seen, and stays there at least until c is closed. Anything else is taken to be raw.
func Open(ctx context.Context, c *cache.Cache, path string) (*Image, error) {
	return open(ctx, c, path, snapshots.Raw)
}

// OpenSmall is Open for a caller that needs no raw file. It packs what it flattens, since the free space of
// a finding's image holds a pattern, which a raw file cannot leave out.
func OpenSmall(ctx context.Context, c *cache.Cache, path string) (*Image, error) {
	return open(ctx, c, path, snapshots.Qcow2)
}

// open converts a qcow2 image to a format.
func open(ctx context.Context, c *cache.Cache, path string, format snapshots.Format) (*Image, error) {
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
	return openQcow2(ctx, c, abs, format)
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
	format, _, err := snapshots.FormatOf(i.File)
	return format == snapshots.Qcow2, err
}

// rawDisk is the disk in a raw file.
type rawDisk struct {
	*os.File
	size int64
}

func (d rawDisk) Size() int64 { return d.size }

func (d rawDisk) NextData(off int64) int64 {
	data, err := d.Seek(off, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		// Only holes are left. Stop at the file's end, so that one that shrank fails to read.
		data, err = d.Seek(0, io.SeekEnd)
	}
	if err != nil {
		return off // if the file cannot be read, the next read reports that
	}
	return data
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
	return &Image{File: f, Path: path, Sparse: rawDisk{f, size}}, nil
}

func identify(files []string) (cache.Key, error) {
	stamps := make([]string, len(files))
	for i, file := range files {
		var err error
		stamps[i], err = cache.FileStamp(file)
		if err != nil {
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
