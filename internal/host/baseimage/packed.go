package baseimage

import (
	"errors"
	"os"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/snapshots"
)

// Pack stores a disk in a new file for OpenPacked.
func Pack(path string, disk snapshots.Image) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	return errors.Join(snapshots.Pack(f, disk), f.Close())
}

// OpenPacked opens the file that Pack made at an absolute path.
func OpenPacked(path string) (*Image, error) {
	key, err := identify([]string{path})
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	disk, err := snapshots.OpenPacked(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Image{File: f, Path: path, ID: key.String(), Sparse: disk}, nil
}

// Temporary stores a disk in a file that has no name. The image has no Path and no ID.
func Temporary(c *cache.Cache, disk snapshots.Image) (*Image, error) {
	f, err := c.Temp()
	if err != nil {
		return nil, err
	}
	if err := snapshots.Pack(f, disk); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	packed, err := snapshots.OpenPacked(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Image{File: f, Sparse: packed}, nil
}
