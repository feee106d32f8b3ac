package cache

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const sparseSize = 8 << 20

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overwrite changes some bytes of a file, and keeps its modification time.
func overwrite(path string, offset int64, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	return errors.Join(err, f.Close(), os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
}

// buildSample makes a sparse file with one block of data, a file in a folder, and a link.
func buildSample(dir string) error {
	return errors.Join(
		os.WriteFile(dir+"/sparse", nil, 0o644),
		os.Truncate(dir+"/sparse", sparseSize),
		overwrite(dir+"/sparse", 1<<20, bytes.Repeat([]byte{7}, blockSize)),
		os.Mkdir(dir+"/sub", 0o755),
		overwrite(dir+"/sub/small\xff", 0, []byte("text")),
		os.Symlink("sparse", dir+"/link"))
}

// sample returns the folder of the sample entry, and whether it had to be built.
func sample(t *testing.T, c *Cache, kind string) (dir string, built bool) {
	t.Helper()
	dir, err := c.Entry(t.Context(), kind, KeyOf("sample"), func(dir string) error {
		built = true
		return buildSample(dir)
	})
	if err != nil {
		t.Error(err)
	}
	return dir, built
}

func TestDamagedEntryIsNamedAndRebuilt(t *testing.T) {
	zeros := make([]byte, blockSize)
	for _, test := range []struct {
		name, file string
		damage     func(path string) error
	}{
		{"zeroed", "sparse", func(path string) error { return overwrite(path, 1<<20, zeros) }},
		{"written in a hole", "sparse", func(path string) error { return overwrite(path, sparseSize-1, []byte{1}) }},
		{"moved", "sparse", func(path string) error {
			return overwrite(path, 1<<20, append(zeros, bytes.Repeat([]byte{7}, blockSize)...))
		}},
		{"halved", "sparse", func(path string) error { return os.Truncate(path, sparseSize/2) }},
		{"one bit", "sub/small\xff", func(path string) error { return overwrite(path, 0, []byte("u")) }},
		{"removed", "sub", os.RemoveAll},
		{"pointed elsewhere", "link", func(path string) error {
			return errors.Join(os.Remove(path), os.Symlink("sub", path))
		}},
		{"emptied list", sumsFile, func(path string) error { return os.Truncate(path, 0) }},
		{"a file in its place", "", func(path string) error {
			return errors.Join(os.RemoveAll(path), os.WriteFile(path, nil, 0o644))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := open(t, t.TempDir())
			dir, _ := sample(t, c, "kind")
			path := filepath.Join(dir, test.file)
			must(t, test.damage(path))
			survey, err := c.Survey(t.Context())
			if err != nil || len(survey.Damaged) != 1 || !strings.Contains(survey.Damaged[0].Error(), path) {
				t.Errorf("the survey gives %+v, %v; want it to name %s", survey, err, path)
			}
			if _, built := sample(t, c, "kind"); !built {
				t.Error("the damaged entry was used")
			}
			if _, built := sample(t, c, "kind"); built || list(t, c.work()) != "" {
				t.Errorf("afterwards: built again %t, left %q", built, list(t, c.work()))
			}
		})
	}
}

func TestFilledHolesAreNoDamage(t *testing.T) {
	c := open(t, t.TempDir())
	dir, _ := sample(t, c, "kind")
	data, err := os.ReadFile(dir + "/sparse")
	must(t, err)
	must(t, os.WriteFile(dir+"/sparse", data, 0o644))
	must(t, Verify(dir))
}

func TestHolesAreNotRead(t *testing.T) {
	dir := t.TempDir()
	must(t, overwrite(dir+"/huge", 1<<40, []byte("end"))) // reading it whole would outlast the test
	must(t, writeSums(dir))
	must(t, Verify(dir))
}

func TestOneOfManyCallersReplacesAnEntryInUse(t *testing.T) {
	root := t.TempDir()
	dir, _ := sample(t, open(t, root), "kind")
	must(t, overwrite(dir+"/sparse", 0, []byte{1}))
	var builds atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		c := open(t, root)
		callers.Go(func() {
			if _, built := sample(t, c, "kind"); built {
				builds.Add(1)
			}
			if err := Verify(dir); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if builds.Load() != 1 {
		t.Errorf("%d builds", builds.Load())
	}
}

func TestFailedReplacementNamesTheDamage(t *testing.T) {
	c := open(t, t.TempDir())
	dir, _ := sample(t, c, "kind")
	must(t, os.Truncate(dir+"/sparse", 1))
	_, err := c.Entry(t.Context(), "kind", KeyOf("sample"), func(string) error { return io.ErrNoProgress })
	if !errors.Is(err, io.ErrNoProgress) || !strings.Contains(err.Error(), dir+"/sparse is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyDownloadsAreKeptWithoutChecksums(t *testing.T) {
	for kind, wantBuilt := range map[string]bool{downloadKind: false, "guest": true} {
		c := open(t, t.TempDir())
		dir, _ := sample(t, c, kind)
		must(t, os.Remove(filepath.Join(dir, sumsFile)))
		if survey, err := c.Survey(t.Context()); err != nil || survey.Unchecked != 1 || survey.Sound != 0 {
			t.Errorf("%s: the survey gives %+v, %v", kind, survey, err)
		}
		if _, built := sample(t, c, kind); built != wantBuilt || Verify(dir) != nil {
			t.Errorf("%s: built %t, and then %v", kind, built, Verify(dir))
		}
		discardContents(dir)
		if _, built := sample(t, c, kind); !built {
			t.Errorf("%s: an emptied entry was used", kind)
		}
	}
}

func TestDropSparesAReplacement(t *testing.T) {
	root := t.TempDir()
	first, second := open(t, root), open(t, root)
	dir, _ := sample(t, first, "kind")
	sample(t, second, "kind")
	first.Drop(dir)
	if _, built := sample(t, first, "kind"); !built {
		t.Error("a dropped entry was used")
	}
	if second.Recheck(dir) == nil {
		t.Error("the replacement passes for the entry that was held")
	}
	second.Drop(dir)
	must(t, first.Recheck(dir))
}

func FuzzVerify(f *testing.F) {
	dir := f.TempDir()
	must(f, errors.Join(buildSample(dir), writeSums(dir)))
	good, err := os.ReadFile(filepath.Join(dir, sumsFile))
	must(f, err)
	f.Add(good)
	f.Add(good[:len(good)/2])
	f.Fuzz(func(t *testing.T, list []byte) {
		must(t, os.WriteFile(filepath.Join(dir, sumsFile), list, 0o644))
		if err := Verify(dir); err != nil && bytes.Equal(list, good) {
			t.Error(err)
		}
	})
}
