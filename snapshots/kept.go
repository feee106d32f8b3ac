package snapshots

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Add stores one more state in a folder that Keep has made, as a layer over the base in a new file.
func (s *Store) Add(dir, file string, state Image, changed []int64) error {
	s.closeMu.RLock()
	defer s.closeMu.RUnlock()
	err := s.check(file, state, changed)
	if err == nil {
		err = s.writeLayers(dir, file, state, changed)
	}
	if err != nil {
		return fmt.Errorf("keep %s in %s: %w", file, dir, err)
	}
	return nil
}

// Images returns the paths of the two images that a kept folder has of a disk, counted from 0.
// It refuses those that would have QEMU open any other file.
func Images(dir string, disk int) (base, crash string, err error) {
	base, crash = filepath.Join(dir, FileOf(baseFile, disk)), filepath.Join(dir, FileOf(crashFile, disk))
	if err := checkBacking(base, ""); err != nil {
		return "", "", err
	}
	return base, crash, checkBacking(crash, FileOf(baseFile, disk))
}

func checkBacking(path, want string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	const externalData = 1 << 2 // among the incompatible features
	var header [80]byte
	if _, err := io.ReadFull(f, header[:]); err != nil || string(header[:4]) != "QFI\xfb" {
		return fmt.Errorf("%s is damaged: it is no qcow2 image", path)
	}
	be := binary.BigEndian
	offset, length := be.Uint64(header[8:]), be.Uint32(header[16:])
	backing := make([]byte, min(length, 1024))
	_, err = f.ReadAt(backing, int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	if string(backing) != want || be.Uint64(header[72:])&externalData != 0 {
		return fmt.Errorf("%s is not as it was kept: it depends on other files", path)
	}
	return nil
}
