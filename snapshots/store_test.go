package snapshots

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestKeptStateIsByteForByte(t *testing.T) {
	for _, size := range []int{1, 512, 4096, 3*4096 + 512, 65536 + 700, 9<<20 + 1024} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			base := noise(size, 1)
			clear(base[size/20 : size/10])
			state, other := slices.Clone(base), noise(size, 2)
			var changed []int64
			for off := 0; off < size; off += 4096 {
				block := state[off:min(size, off+4096)]
				switch n := off / 4096; {
				case n%7 == 1:
					clear(block)
				case n%7 == 2: // listed, but the same
				case n < 100 || n%200 == 0 || off+4096 >= size:
					copy(block, other[off:])
				default:
					continue
				}
				changed = append(changed, int64(off/4096))
			}
			dir, err := openStore(t, testDir(t), bytes.NewReader(base)).Keep("a", bytes.NewReader(state), changed)
			must(t, err)
			wantKept(t, dir, base, state)
		})
	}
}

func TestKeptFolderStandsAlone(t *testing.T) {
	out, base, state := filepath.Join(testDir(t), "new", "out"), noise(8192, 1), noise(8192, 2)
	s := openStore(t, out, bytes.NewReader(base))
	a, err := s.Keep("a", bytes.NewReader(state), []int64{0, 1})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(a, "report.txt"), nil, 0o600))
	b, err := s.Keep("b", bytes.NewReader(base), nil)
	must(t, err)

	const subvolumeRoot = 256 // the inode number that btrfs gives it
	if s.Kind() == Subvolumes {
		if st, ok := stat(t, a).Sys().(*syscall.Stat_t); !ok || st.Ino != subvolumeRoot {
			t.Errorf("%s is no subvolume", a)
		}
	} else if !os.SameFile(stat(t, a, baseFile), stat(t, b, baseFile)) {
		t.Error("the two states do not share their base")
	}

	must(t, s.Close())
	wantNames(t, out, "a", "b")
	wantNames(t, b, "base.qcow2", "crash.qcow2")
	wantKept(t, b, base, base)
	moved := filepath.Join(testDir(t), "moved")
	must(t, os.Rename(a, moved))
	must(t, os.RemoveAll(out))
	wantKept(t, moved, base, state)
	if _, err := s.Keep("c", bytes.NewReader(base), nil); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Keep after Close: %v", err)
	}
}

type countedFile struct {
	*os.File
	size int64
	read atomic.Int64
}

func (f *countedFile) Size() int64 { return f.size }

func (f *countedFile) NextData(off int64) int64 {
	if data, err := f.Seek(off, unix.SEEK_DATA); err == nil {
		return data
	}
	return f.size
}

func (f *countedFile) ReadAt(p []byte, off int64) (int, error) {
	f.read.Add(int64(len(p)))
	return f.File.ReadAt(p, off)
}

func TestHolesAreNeitherReadNorStored(t *testing.T) {
	dir, want := testDir(t), make([]byte, 16<<20+512)
	f, err := os.Create(filepath.Join(dir, "raw"))
	must(t, err)
	must(t, f.Truncate(int64(len(want))))
	for _, off := range []int64{5000, 9<<20 - 10} {
		copy(want[off:], noise(20, 1))
		_, err := f.WriteAt(noise(20, 1), off)
		must(t, err)
	}
	base := &countedFile{File: f, size: int64(len(want))}
	s := openStore(t, dir, base)
	for _, name := range []string{"a", "b"} {
		kept, err := s.Keep(name, base, nil)
		must(t, err)
		wantImage(t, filepath.Join(kept, crashFile), want)
	}
	if read, size := base.read.Load(), stat(t, dir, "a", baseFile).Size(); read > 1<<20 || size > 64<<10 {
		t.Errorf("read %d bytes and stored %d", read, size)
	}
	must(t, f.Close())
}

func TestStoresShareAFolder(t *testing.T) {
	dir := testDir(t)
	images := [][]byte{noise(4096, 1), noise(8192, 2)}
	stores := []*Store{openStore(t, dir, bytes.NewReader(images[0])), openStore(t, dir, bytes.NewReader(images[1]))}
	names := []string{"a", "b", "c"}
	var errs [3][4]error
	var wg sync.WaitGroup
	for n, name := range names {
		for i := range errs[n] {
			wg.Go(func() { _, errs[n][i] = stores[i%2].Keep(name, bytes.NewReader(images[i%2]), []int64{0}) })
		}
	}
	wg.Wait()
	for n, name := range names {
		winner := slices.Index(errs[n][:], nil)
		for i, err := range errs[n] {
			if winner < 0 || i != winner && !errors.Is(err, fs.ErrExist) {
				t.Fatalf("%s: want one success and otherwise ErrExist, got %v", name, errs[n])
			}
		}
		wantKept(t, filepath.Join(dir, name), images[winner%2], images[winner%2])
	}
	must(t, errors.Join(stores[0].Close(), stores[1].Close()))
	wantNames(t, dir, names...)
}

func TestKeepRefusesBadArguments(t *testing.T) {
	dir, base := testDir(t), bytes.NewReader(noise(8192, 1))
	s := openStore(t, dir, base)
	for _, name := range []string{"", ".", "..", "a/b", "../a", workPrefix + "1"} {
		if _, err := s.Keep(name, base, nil); err == nil {
			t.Errorf("name %q was accepted", name)
		}
	}
	for _, changed := range [][]int64{{-1}, {2}, {1, 0}, {1, 1}} {
		if _, err := s.Keep("a", base, changed); err == nil {
			t.Errorf("blocks %v were accepted", changed)
		}
	}
	if _, err := s.Keep("a", bytes.NewReader(noise(4096, 1)), nil); err == nil {
		t.Error("a state of another size was accepted")
	}
	must(t, os.Mkdir(filepath.Join(dir, "empty"), 0o700))
	if _, err := s.Keep("empty", base, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("over an empty folder: %v", err)
	}
	must(t, s.Close())
	wantNames(t, dir, "empty")
}

// hookedImage calls before ahead of each read, and fails with its error.
type hookedImage struct {
	Image
	before func() error
}

func (h hookedImage) ReadAt(p []byte, off int64) (int, error) {
	if err := h.before(); err != nil {
		return 0, err
	}
	return h.Image.ReadAt(p, off)
}

func TestNameAppearsOnlyWhenWhole(t *testing.T) {
	for failing := range 3 { // the base for its own file, the base for comparison, the state
		dir, data, reads := testDir(t), noise(4096, 1), 0
		img := hookedImage{bytes.NewReader(data), func() error {
			if _, err := os.Lstat(filepath.Join(dir, "a")); err == nil {
				t.Error("the name exists while its images are being written")
			}
			reads++
			if reads == failing+1 {
				return syscall.EIO
			}
			return nil
		}}
		s := openStore(t, dir, img)
		if _, err := s.Keep("a", img, []int64{0}); !errors.Is(err, syscall.EIO) {
			t.Fatalf("with read %d failing: %v", failing, err)
		}
		wantNames(t, s.work.path, "template")
		kept, err := s.Keep("a", img, []int64{0})
		must(t, err)
		wantKept(t, kept, data, data)
	}
}

func TestOpenClearsAwayAKilledStore(t *testing.T) {
	dir, base := testDir(t), bytes.NewReader(noise(4096, 1))
	killed, err := Open(dir, base)
	must(t, err)
	_, err = killed.Keep("a", base, nil)
	must(t, err)
	killed.work.lock.Release() // all that a kill does
	must(t, openStore(t, dir, base).Close())
	wantNames(t, dir, "a")
}

func TestShareFileWhereLinksFail(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.EPERM, syscall.EMLINK} {
		dir, want := testDir(t), noise(5000, 1)
		src, dst := filepath.Join(dir, "src"), filepath.Join(dir, "dst")
		must(t, os.WriteFile(src, want, 0o444))
		full := stat(t, src)
		must(t, shareFile(dst, src, func(src, dst string) error {
			if os.SameFile(stat(t, src), full) {
				return errno
			}
			return os.Link(src, dst)
		}))
		got, err := os.ReadFile(dst)
		must(t, err)
		linked := os.SameFile(stat(t, src), stat(t, dst))
		if !bytes.Equal(got, want) || linked != (errno == syscall.EMLINK) {
			t.Errorf("%v: %d bytes, linked: %t", errno, len(got), linked)
		}
		wantNames(t, dir, "dst", "src")
	}
}
