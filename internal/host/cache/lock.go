package cache

import (
	"errors"
	"io/fs"

	"github.com/powercut/powercut/internal/base/filelock"
)

// tryLock returns nil and no error if path is absent, or if another lock excludes this one.
func tryLock(path string, mode filelock.Mode) (*filelock.Lock, error) {
	held, err := filelock.Try(path, mode)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, filelock.ErrHeld) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The previous holder may have removed or renamed it between the open and the lock.
	if !held.IsAt(path) {
		held.Release()
		return nil, nil
	}
	return held, nil
}
