package cache

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// sumsFile, in each entry, lists the entry's other files as they were built.
const sumsFile = ".sums"

const (
	blockSize = 4 << 10
	// readSize is small enough for the bytes to stay in the CPU's cache until they are summed.
	readSize = 32 * blockSize
)

var (
	// errNoSums describes an entry that has lost its list, or that an earlier release built without one.
	errNoSums = errors.New("has no checksums")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeroBlock  [blockSize]byte
)

// A fileSum describes a regular file, a folder or a symbolic link. It guards against accidents, not forgery.
type fileSum struct {
	Name   string // relative to the entry
	Type   fs.FileMode
	Size   int64  // of a regular file
	CRC    uint32 // of a regular file
	Target string // of a link
}

// writeSums lists the files below dir in its sumsFile.
func writeSums(dir string) error {
	var sums []fileSum
	buffer := make([]byte, readSize)
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, err := filepath.Rel(dir, path)
		if err != nil || name == sumsFile {
			return err
		}
		sum, err := sumOf(dir, name, buffer)
		sums = append(sums, sum)
		return err
	})
	if err != nil {
		return err
	}
	var list bytes.Buffer
	if err := gob.NewEncoder(&list).Encode(sums); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, sumsFile), list.Bytes(), 0o644)
}

// Verify reads every file of the entry in dir. Its error names one that is not as it was built.
// Sizes and times prove nothing, since a fault of the disk changes neither.
func Verify(dir string) error {
	path := filepath.Join(dir, sumsFile)
	list, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s %w", dir, errNoSums)
	}
	if err != nil {
		return err
	}
	var sums []fileSum
	if err := gob.NewDecoder(bytes.NewReader(list)).Decode(&sums); err != nil || len(sums) == 0 {
		return fmt.Errorf("%s is damaged", path)
	}
	var readers errgroup.Group
	for share := range slices.Chunk(sums, len(sums)/runtime.GOMAXPROCS(0)+1) {
		readers.Go(func() error { return verifyFiles(dir, share) })
	}
	return readers.Wait()
}

func verifyFiles(dir string, sums []fileSum) error {
	buffer := make([]byte, readSize)
	for _, want := range sums {
		got, err := sumOf(dir, want.Name, buffer)
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("%s is damaged", filepath.Join(dir, want.Name))
		}
	}
	return nil
}

func sumOf(dir, name string, buffer []byte) (fileSum, error) {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if err != nil {
		return fileSum{}, err
	}
	sum := fileSum{Name: name, Type: info.Mode().Type()}
	switch {
	case sum.Type.IsRegular():
		sum.Size = info.Size()
		sum.CRC, err = checksum(path, sum.Size, buffer)
	case sum.Type == fs.ModeSymlink:
		sum.Target, err = os.Readlink(path)
	}
	return sum, err
}

// checksum is the CRC-32C of the offsets and bytes of a file's blocks, but for those that are all zeros.
// So holes need no reading, and a copy that has other holes has the same sum.
func checksum(path string, size int64, buffer []byte) (crc uint32, err error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var position [8]byte
	for offset := int64(0); offset < size; {
		data, err := f.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // the rest is a hole
			break
		}
		if err != nil {
			return 0, err
		}
		offset = data - data%blockSize
		n, err := f.ReadAt(buffer[:max(0, min(readSize, size-offset))], offset)
		if errors.Is(err, io.EOF) {
			return 0, fmt.Errorf("%s shrank while it was being read", path)
		}
		if err != nil {
			return 0, err
		}
		for block := range slices.Chunk(buffer[:n], blockSize) {
			if !bytes.Equal(block, zeroBlock[:len(block)]) {
				binary.LittleEndian.PutUint64(position[:], uint64(offset))
				crc = crc32.Update(crc, castagnoli, position[:])
				crc = crc32.Update(crc, castagnoli, block)
			}
			offset += int64(len(block))
		}
	}
	return crc, nil
}
