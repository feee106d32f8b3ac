package cache

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// lock is an flock on a folder or file. It follows a rename and dies with the process.
type lock struct{ file *os.File }

// tryLock returns nil and no error if path is absent or locked against how.
func tryLock(path string, how int) (*lock, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, &fs.PathError{Op: "flock", Path: path, Err: err}
	}
	l := &lock{f}
	// The previous holder may have removed or renamed it after the open.
	locked, err := f.Stat()
	if err != nil {
		l.release()
		return nil, err
	}
	if current, statErr := os.Stat(path); statErr == nil && os.SameFile(locked, current) {
		return l, nil
	}
	l.release()
	return nil, nil
}

func (l *lock) release() {
	// Closing is not enough while a child between fork and exec shares the descriptor.
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	l.file.Close()
}
