package filelock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func open(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestOnlySharedLocksCoexist(t *testing.T) {
	for _, modes := range [][2]Mode{{Shared, Shared}, {Shared, Exclusive}, {Exclusive, Shared}, {Exclusive, Exclusive}} {
		dir := t.TempDir()
		first, err := Wait(dir, modes[0])
		if err != nil {
			t.Fatal(err)
		}
		second, err := Try(dir, modes[1])
		if errors.Is(err, ErrHeld) == (modes == [2]Mode{Shared, Shared}) {
			t.Errorf("modes %v: %v", modes, err)
		}
		first.Release()
		second.Release()
		third, err := Try(dir, Exclusive)
		if err != nil {
			t.Errorf("modes %v, after their release: %v", modes, err)
		}
		third.Release()
	}
}

func TestLockFollowsARename(t *testing.T) {
	before, after := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	open(t, before)
	held, err := Try(before, Exclusive)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Release()
	if err := os.Rename(before, after); err != nil {
		t.Fatal(err)
	}
	if _, err := Try(before, Shared); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("locking the old name: %v", err)
	}
	open(t, before)
	if held.IsAt(before) || !held.IsAt(after) {
		t.Errorf("at the old name: %t, at the new: %t", held.IsAt(before), held.IsAt(after))
	}
}

// Other versions of powercut make these very system calls.
func TestEachKindKeepsItsSystemCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	ours, theirs := open(t, path), open(t, path)
	if err := unix.Flock(int(theirs.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if err := TryFile(ours, Shared); !errors.Is(err, ErrHeld) {
		t.Errorf("TryFile against flock: %v", err)
	}
	if Owned(path) {
		t.Error("owned before it was locked")
	}
	if err := unix.FcntlFlock(theirs.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		t.Fatal(err)
	}
	if err := Own(ours); !errors.Is(err, ErrHeld) || !Owned(path) {
		t.Errorf("Own against fcntl: %v, owned: %t", err, Owned(path))
	}
}
