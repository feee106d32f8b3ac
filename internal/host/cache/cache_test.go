package cache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// With this set, the test binary is a process that never finishes building an entry.
const stuckBuilderEnv = "POWERCUT_TEST_STUCK_BUILDER"

func TestMain(m *testing.M) {
	dir := os.Getenv(stuckBuilderEnv)
	if dir == "" {
		os.Exit(m.Run())
	}
	c, err := OpenAt(dir)
	if err == nil {
		_, err = c.Entry(context.Background(), "kind", KeyOf("stuck"), func(dir string) error {
			fmt.Println(write("half")(dir))
			_, err := io.ReadAll(os.Stdin)
			return errors.Join(err, io.EOF)
		})
	}
	panic(err)
}

func open(t *testing.T, dir string) *Cache {
	t.Helper()
	c, err := OpenAt(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func write(name string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644) }
}

// entry gets the entry of that name, which holds one file of the same name.
func entry(t *testing.T, c *Cache, name string) string {
	t.Helper()
	dir, err := c.Entry(t.Context(), "kind", KeyOf(name), write(name))
	if err != nil {
		t.Error(err)
	} else if got := list(t, dir); got != name {
		t.Errorf("entry %s holds %q", name, got)
	}
	return dir
}

func list(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Error(err)
	}
	var names []string
	for _, e := range entries {
		if e.Name() != sumsFile {
			names = append(names, e.Name())
		}
	}
	return strings.Join(names, " ")
}

func TestOneOfManyCallersBuilds(t *testing.T) {
	root := t.TempDir()
	var builds atomic.Int32
	var callers sync.WaitGroup
	for range 16 {
		c := open(t, root)
		callers.Go(func() {
			dir, err := c.Entry(t.Context(), "kind", KeyOf("a"), func(dir string) error {
				builds.Add(1)
				return write("a")(dir)
			})
			if err != nil || list(t, dir) != "a" {
				t.Errorf("got %s, %v", dir, err)
			}
		})
	}
	callers.Wait()
	if builds.Load() != 1 {
		t.Errorf("%d builds", builds.Load())
	}
}

func TestFailedBuildLeavesNothing(t *testing.T) {
	c := open(t, t.TempDir())
	_, err := c.Entry(t.Context(), "kind", KeyOf("a"), func(dir string) error {
		return errors.Join(write("half")(dir), io.ErrNoProgress)
	})
	if !errors.Is(err, io.ErrNoProgress) || c.Has("kind", KeyOf("a")) || list(t, c.work()) != "" {
		t.Errorf("got %v, left %q", err, list(t, c.work()))
	}
	entry(t, c, "a")
}

func TestKilledBuilder(t *testing.T) {
	for _, next := range []string{"stuck", "another"} {
		c := open(t, t.TempDir())
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), stuckBuilderEnv+"="+c.Dir())
		_, stdinErr := child.StdinPipe()
		stdout, stdoutErr := child.StdoutPipe()
		if err := errors.Join(stdinErr, stdoutErr, child.Start()); err != nil {
			t.Fatal(err)
		}
		if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
			t.Fatalf("the builder says %q, %v", line, err)
		}

		entry(t, c, "sweeper")
		ctx, cancel := context.WithTimeout(t.Context(), 3*retryInterval)
		_, err := c.Entry(ctx, "kind", KeyOf("stuck"), write("too early"))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("waiting for a live builder: %v", err)
		}

		if err := child.Process.Kill(); err != nil || child.Wait() == nil {
			t.Fatalf("the builder was not killed: %v", err)
		}
		entry(t, c, next)
		if left := list(t, c.work()); left != "" {
			t.Errorf("building %s left %q", next, left)
		}
	}
}

func TestTrimSparesRecentAndHeldEntries(t *testing.T) {
	root := t.TempDir()
	c, other := open(t, root), open(t, root)
	want := func(names string) {
		t.Helper()
		var got []string
		for _, name := range []string{"held", "twice", "reused", "old", "new"} {
			if c.Has("kind", KeyOf(name)) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != names {
			t.Errorf("left %q, want %q", got, names)
		}
	}
	entry(t, other, "held")
	twice := entry(t, c, "twice")
	for _, name := range []string{"twice", "reused", "old", "new", "reused"} {
		c.Release(entry(t, c, name))
	}
	c.Trim("kind", 2)
	want("held twice reused new")
	c.Release(twice)
	c.Trim("kind", 0)
	want("held")
	other.Close()
	c.Trim("kind", 0)
	want("")
}

func TestEntriesAreWholeWhileOthersTrim(t *testing.T) {
	root := t.TempDir()
	var callers sync.WaitGroup
	for range 4 {
		c := open(t, root)
		callers.Go(func() {
			for i := range 40 {
				c.Release(entry(t, c, fmt.Sprint(i%3)))
				c.Trim("kind", 0)
			}
		})
	}
	callers.Wait()
}

func TestFullDiskNamesTheFolder(t *testing.T) {
	c := open(t, t.TempDir())
	apt := ProgramError(errors.New("apt-get: No space left on device"))
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT, apt} {
		_, err := c.Entry(t.Context(), "kind", KeyOf("a"), func(string) error { return cause })
		if !errors.Is(err, cause) || !strings.Contains(err.Error(), c.Dir()+" is full") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFullDiskOfAGuestIsNotBlamedOnTheCache(t *testing.T) {
	c := open(t, t.TempDir())
	cause := errors.New("mkfs exits with 1: No space left on device")
	_, err := c.Entry(t.Context(), "kind", KeyOf("a"), func(string) error { return cause })
	if err == nil || err.Error() != cause.Error() {
		t.Errorf("got %v", err)
	}
}

func TestTempHasNoName(t *testing.T) {
	c := open(t, t.TempDir())
	f, err := c.Temp()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if _, err := f.WriteString("data"); err != nil || list(t, c.work()) != "" {
		t.Errorf("write: %v; names: %q", err, list(t, c.work()))
	}
}

func TestOpenFollowsTheEnvironment(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	for value, want := range map[string]string{"": home + "/powercut", home + "/own": home + "/own"} {
		t.Setenv("POWERCUT_CACHE", value)
		if c, err := Open(); err != nil || c.Dir() != want {
			t.Errorf("with %q: %+v, %v", value, c, err)
		}
	}
	t.Setenv("POWERCUT_CACHE", "/dev/null")
	if _, err := Open(); err == nil || !strings.Contains(err.Error(), "cache folder /dev/null") {
		t.Errorf("got %v", err)
	}
}
