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
	if !l.isAt(path) {
		l.release()
		return nil, nil
	}
	return l, nil
}

// isAt says whether path still names what is locked.
func (l *lock) isAt(path string) bool {
	locked, err := l.file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(locked, current)
}

func (l *lock) release() {
	// Closing is not enough while a child between fork and exec shares the descriptor.
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	l.file.Close()
}
