package snapshots

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
)

// Image is the content of a disk. ReadAt must be safe for concurrent use.
type Image interface {
	io.ReaderAt
	Size() int64
}

// Sparse is an Image that knows of ranges of zeros, which then need not be read.
type Sparse interface {
	Image
	// NextData returns an offset up to which the disk holds only zeros from off on.
	NextData(off int64) int64
}

// batchClusters is how many clusters are read, and written, at a time.
const batchClusters = 64

// writeBase packs base into a new file. It is read-only because hard links may share it between kept states.
func writeBase(path string, base Image) error {
	return createFile(path, 0o444, func(f *os.File) error { return Pack(f, base) })
}

// writeCrash makes path a qcow2 layer of those changed clusters in which state differs from base,
// which is in the file called backing.
func writeCrash(path, backing string, base, state Image, changed []int64) error {
	return writeLayer(path, backing, base.Size(), func(l *layer) error {
		before, after := make([]byte, batchClusters*clusterSize), make([]byte, batchClusters*clusterSize)
		for len(changed) > 0 {
			first, n := changed[0], 1
			for n < min(len(changed), batchClusters) && changed[n] == first+int64(n) {
				n++
			}
			if err := readPadded(base, before[:n*clusterSize], first*clusterSize); err != nil {
				return fmt.Errorf("read the base: %w", err)
			}
			if err := readPadded(state, after[:n*clusterSize], first*clusterSize); err != nil {
				return fmt.Errorf("read the state: %w", err)
			}
			for i, cluster := range changed[:n] {
				data := after[i*clusterSize:][:clusterSize]
				if bytes.Equal(data, before[i*clusterSize:][:clusterSize]) {
					continue
				}
				if err := l.put(cluster, data); err != nil {
					return err
				}
			}
			changed = changed[n:]
		}
		return nil
	})
}

// writeLayer makes path a qcow2 layer over the file called backing.
func writeLayer(path, backing string, size int64, fill func(*layer) error) error {
	return createFile(path, 0o666, func(f *os.File) error {
		l, err := newLayer(f, size, batchClusters*clusterSize)
		if err != nil {
			return err
		}
		if err := fill(l); err != nil {
			return err
		}
		return l.finish(backing)
	})
}

// createFile makes a new file and fills it, or else leaves none.
func createFile(path string, perm os.FileMode, fill func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// readPadded fills p from off, with zeros where img has ended.
func readPadded(img Image, p []byte, off int64) error {
	want := min(int64(len(p)), img.Size()-off)
	clear(p[want:])
	if n, err := img.ReadAt(p[:want], off); int64(n) < want {
		return fmt.Errorf("at byte %d: %w", off+int64(n), cmp.Or(err, io.ErrUnexpectedEOF))
	}
	return nil
}

// nextData skips the whole clusters from off on that are known to hold zeros.
func nextData(img Image, off int64) int64 {
	if sparse, ok := img.(Sparse); ok {
		return max(off, sparse.NextData(off)&^(clusterSize-1))
	}
	return off
}
