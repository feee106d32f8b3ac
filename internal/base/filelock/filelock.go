// Package filelock locks files and folders against other processes.
// The kernel drops a lock when its process ends, however it ends.
//
// There are two kinds, which do not exclude each other: Try, Wait and TryFile use flock(2),
// and Own uses fcntl(2). A path must keep its kind, or two versions of powercut could both lock it.
package filelock

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Mode says whom a lock excludes.
type Mode int

// The modes of a lock.
const (
	Shared    Mode = unix.LOCK_SH // excludes only Exclusive
	Exclusive Mode = unix.LOCK_EX
)

// ErrHeld means that another lock excludes the one that was asked for.
var ErrHeld error = unix.EWOULDBLOCK

// Lock is held on a file or folder, not on its name: it follows a rename.
type Lock struct{ file *os.File }

// Try locks an existing file or folder, or returns ErrHeld.
func Try(path string, mode Mode) (*Lock, error) { return lock(path, int(mode)|unix.LOCK_NB) }

// Wait locks an existing file or folder, and waits until it can.
func Wait(path string, mode Mode) (*Lock, error) { return lock(path, int(mode)) }

// TryFile locks an open file, or returns ErrHeld.
// The lock lasts until the file is closed here and in every child process that was given it.
func TryFile(file *os.File, mode Mode) error { return flock(file, int(mode)|unix.LOCK_NB) }

func lock(path string, how int) (*Lock, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := flock(file, how); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "flock", Path: path, Err: err}
	}
	return &Lock{file}, nil
}

func flock(file *os.File, how int) error {
	for {
		err := unix.Flock(int(file.Fd()), how)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// IsAt says whether path names the file or folder that is locked.
func (l *Lock) IsAt(path string) bool {
	locked, err := l.file.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(locked, current)
}

// Release drops the lock. It does nothing for nil.
func (l *Lock) Release() {
	if l == nil {
		return
	}
	// Closing is not enough while a child between fork and exec shares the descriptor.
	_ = flock(l.file, unix.LOCK_UN)
	l.file.Close()
}

// Own takes an exclusive lock on a file that is open for writing, until it is closed, or returns ErrHeld.
// Unlike the other locks, this one can be seen without taking it, by Owned.
func Own(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

// Owned says whether Own has locked the file at path. It is false if the file cannot be read.
func Owned(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	holder := unix.Flock_t{Type: unix.F_RDLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &holder)
	return err == nil && holder.Type != unix.F_UNLCK
}
