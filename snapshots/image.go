package snapshots

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Image is the content of a disk. ReadAt must be safe for concurrent use.
type Image interface {
	io.ReaderAt
	Size() int64
}

// batchClusters is how many clusters are read, and written, at a time.
const batchClusters = 64

// writeBase makes path a qcow2 file of base's clusters that are not zero. The file is read-only
// because hard links may share it between kept states.
func writeBase(path string, base Image) error {
	return writeLayer(path, 0o444, base.Size(), "", func(l *layer) error {
		buf := make([]byte, batchClusters*clusterSize)
		for off := nextData(base, 0); off < base.Size(); off = nextData(base, off+int64(len(buf))) {
			if err := readPadded(base, buf, off); err != nil {
				return fmt.Errorf("read the base: %w", err)
			}
			for at := 0; at < len(buf); at += clusterSize {
				data := buf[at : at+clusterSize]
				if allZero(data) {
					continue
				}
				if err := l.put((off+int64(at))/clusterSize, data); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// writeCrash makes path a qcow2 layer of those changed clusters in which state differs from base.
func writeCrash(path string, base, state Image, changed []int64) error {
	return writeLayer(path, 0o666, base.Size(), baseFile, func(l *layer) error {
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

func writeLayer(path string, perm os.FileMode, size int64, backing string, fill func(*layer) error) error {
	return createFile(path, perm, func(f *os.File) error {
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

// nextData skips the whole clusters from off on that are known to be a hole in a file.
func nextData(img Image, off int64) int64 {
	file, ok := img.(syscall.Conn)
	if !ok {
		return off
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return off
	}
	// Any failure leaves off as it is, and the read that follows reports what matters.
	_ = raw.Control(func(fd uintptr) {
		data, err := unix.Seek(int(fd), off, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			// Only holes are left. Stop at the file's end, so that one that shrank fails to read.
			data, err = unix.Seek(int(fd), 0, io.SeekEnd)
		}
		if err == nil {
			off = max(off, data&^(clusterSize-1))
		}
	})
	return off
}
