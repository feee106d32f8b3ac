package jlang_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

// A host makes system calls in a folder of its own.
type host struct {
	dir   string
	files map[string]*os.File // by descriptor or handle
}

func newHost(t *rapid.T, parent string) host {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		t.Fatal(err)
	}
	return host{dir, map[string]*os.File{}}
}

func (h host) at(p workload.Path) string { return filepath.Join(h.dir, string(p)) }

func (h host) open(t *rapid.T, key string, p workload.Path, flags int) error {
	f, err := os.OpenFile(h.at(p), flags, 0o644)
	t.Cleanup(func() { f.Close() })
	h.files[key] = f
	return err
}

// step does what CrashMonkey does.
func (h host) step(t *rapid.T, s jlang.Step) (err error) {
	switch s.Verb {
	case jlang.Open:
		return h.open(t, string(s.Path), s.Path, os.O_RDWR|os.O_CREATE)
	case jlang.Opendir:
		return h.open(t, string(s.Path), s.Path, unix.O_DIRECTORY)
	case jlang.Remove:
		return os.Remove(h.at(s.Path))
	case jlang.Write:
		_, err = h.files[string(s.Path)].WriteAt(make([]byte, s.Length), 0)
		return err
	}
	return h.op(t, workload.Op{Verb: workload.Verb(s.Verb), Path: s.Path, Dest: s.Dest, Length: s.Length})
}

// op does what the guest does.
func (h host) op(t *rapid.T, op workload.Op) (err error) {
	switch op.Verb {
	case workload.Creat:
		return h.open(t, "", op.Path, os.O_RDWR|os.O_CREATE)
	case workload.Open:
		if err = h.open(t, string(op.Handle), op.Path, os.O_RDWR); errors.Is(err, unix.EISDIR) {
			err = h.open(t, string(op.Handle), op.Path, os.O_RDONLY)
		}
	case workload.Write:
		if op.Path != "" {
			err = h.open(t, "", op.Path, os.O_RDWR|os.O_CREATE)
		}
		if err == nil {
			_, err = h.files[string(op.Handle)].WriteAt(make([]byte, op.Length), 0)
		}
	case workload.Mkdir:
		return unix.Mkdir(h.at(op.Path), 0o755)
	case workload.Rmdir:
		return unix.Rmdir(h.at(op.Path))
	case workload.Unlink:
		return unix.Unlink(h.at(op.Path))
	case workload.Link:
		return unix.Link(h.at(op.Path), h.at(op.Dest))
	case workload.Rename:
		return unix.Rename(h.at(op.Path), h.at(op.Dest))
	case workload.Truncate:
		return unix.Truncate(h.at(op.Path), op.Length)
	default:
		t.Fatalf("no interpreter for %v", op)
	}
	return err
}

// sizes gives -1 for a directory.
func (h host) sizes(t *rapid.T) map[string]int64 {
	sizes := map[string]int64{}
	err := filepath.Walk(h.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			if sizes[path[len(h.dir):]] = info.Size(); info.IsDir() {
				sizes[path[len(h.dir):]] = -1
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sizes
}

// Steps and their operations must leave the same tree, and exactly the marked operations must fail.
func TestTranslationAgreesWithLinux(t *testing.T) {
	parent := t.TempDir()
	verbs := rapid.SampledFrom([]jlang.Verb{jlang.Open, jlang.Write, jlang.Mkdir, jlang.Rename, jlang.Link,
		jlang.Unlink, jlang.Rmdir, jlang.Remove, jlang.Opendir, jlang.Truncate})
	paths := rapid.SampledFrom([]workload.Path{"a", "b", "a/a", "b/a"})
	rapid.Check(t, func(t *rapid.T) {
		direct, translated := newHost(t, parent), newHost(t, parent)
		var out jlang.Translator
		out.Reset()
		for i := range 40 {
			s := jlang.Step{Verb: verbs.Draw(t, "verb"), Path: paths.Draw(t, "path"), Dest: paths.Draw(t, "dest"), Length: int64(i + 1)}
			done := len(out.Ops())
			refused, failed := out.Add(s), direct.step(t, s)
			if refused != nil && failed == nil {
				t.Fatalf("%+v works, and is refused: %v", s, refused)
			}
			for _, op := range out.Ops()[done:] {
				if err := translated.op(t, op); (err != nil) != op.MayFail {
					t.Fatalf("%v gives %v", op, err)
				}
			}
			if got, want := translated.sizes(t), direct.sizes(t); !maps.Equal(got, want) {
				t.Fatalf("after %+v the tree is %v, want %v", s, got, want)
			}
		}
	})
}
