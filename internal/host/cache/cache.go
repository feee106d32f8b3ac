// Package cache keeps what is costly to make, as folders that never change once they exist.
//
//	ROOT/v1/KIND/KEY/          an entry; whoever uses it holds a shared flock on the folder
//	ROOT/v1/.work/KIND-KEY/    whoever builds that entry holds an exclusive flock on the folder
//
// An entry appears and disappears by one rename, so a process that is killed
// leaves at most an unlocked folder in .work, which the next builder removes.
// An entry is synced before it appears, and holds checksums of its files, which
// are verified each time that it is asked for. A damaged entry is replaced, also
// under those who hold it.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/base/filelock"
)

const (
	layoutVersion = "v1"
	workFolder    = ".work"
	// flock cannot be cancelled, so waiting for one means trying again.
	retryInterval = 10 * time.Millisecond
	// downloadKind holds fetched kernels, which Debian may no longer serve.
	// So one that an earlier release left without checksums is taken as it is.
	downloadKind = "kernels"
)

// Cache is one user's hold on the cache folder. It is safe for concurrent use.
type Cache struct {
	// Log is told of damaged entries. It may be set before the first use.
	Log logrus.FieldLogger

	root string

	mu   sync.Mutex
	held map[string][]*filelock.Lock // by entry folder; one for each Entry not yet released
}

// Open opens the cache in $POWERCUT_CACHE, or else in the user's cache folder.
func Open() (*Cache, error) {
	if dir := os.Getenv("POWERCUT_CACHE"); dir != "" {
		return OpenAt(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("no cache folder: %w; set POWERCUT_CACHE", err)
	}
	return OpenAt(filepath.Join(dir, "powercut"))
}

// OpenAt opens the cache in dir, which it creates if need be.
func OpenAt(dir string) (*Cache, error) {
	root, err := filepath.Abs(filepath.Join(dir, layoutVersion))
	if err != nil {
		return nil, fmt.Errorf("cache folder %s: %w", dir, err)
	}
	c := &Cache{Log: logrus.StandardLogger(), root: root, held: map[string][]*filelock.Lock{}}
	if err := os.MkdirAll(c.work(), 0o755); err != nil {
		return nil, c.failure(err)
	}
	return c, nil
}

// Dir returns the absolute path of the cache folder.
func (c *Cache) Dir() string { return filepath.Dir(c.root) }

func (c *Cache) work() string { return filepath.Join(c.root, workFolder) }

func (c *Cache) path(kind string, key Key) string { return filepath.Join(c.root, kind, key.String()) }

// Has reports whether the entry exists at this moment.
func (c *Cache) Has(kind string, key Key) bool {
	_, err := os.Stat(c.path(kind, key))
	return err == nil
}

// Entry returns the folder of an entry, which the caller must not change. If
// there is none, or it fails Verify, one caller among all processes runs build
// on an empty folder while the others wait. That folder is then renamed, so build
// must not record its path. A failed build changes nothing.
//
// The entry is safe from Trim, at the cost of one file descriptor, until
// Release or Close. kind is a plain name; it becomes a folder.
func (c *Cache) Entry(ctx context.Context, kind string, key Key, build func(dir string) error) (string, error) {
	dir := c.path(kind, key)
	for {
		held, err := c.tryEntry(ctx, kind, key, build)
		if err != nil {
			return "", err
		}
		if held != nil {
			c.hold(dir, held)
			return dir, nil
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(retryInterval):
		}
	}
}

// tryEntry returns a shared lock on a sound entry, or nil if it has to be looked at again.
func (c *Cache) tryEntry(
	ctx context.Context, kind string, key Key, build func(dir string) error,
) (*filelock.Lock, error) {
	dir := c.path(kind, key)
	old, err := tryLock(dir, filelock.Shared)
	if err != nil {
		return nil, c.failure(err)
	}
	if old != nil {
		if Verify(dir) == nil {
			return old, nil
		}
		defer old.Release()
	}
	buildDir := filepath.Join(c.work(), kind+"-"+key.String())
	building, err := c.lockBuildDir(ctx, buildDir)
	if err != nil {
		return nil, err
	}
	defer building.Release()
	defer discard(buildDir)
	if !c.Has(kind, key) {
		return c.build(buildDir, dir, build)
	}
	// While this caller waited, another may have built, replaced or adopted the entry.
	if old == nil || !old.IsAt(dir) {
		return nil, nil
	}
	damage := Verify(dir)
	if damage == nil || kind == downloadKind && errors.Is(damage, errNoSums) && adopt(dir) {
		return nil, nil
	}
	c.Log.Warnf("%v; building that entry of the cache again", damage)
	held, err := c.build(buildDir, dir, build)
	if err != nil {
		return nil, fmt.Errorf("%s, and cannot be replaced: %w", damage.Error(), err)
	}
	return held, nil
}

// lockBuildDir creates and locks the folder in which an entry is built. It waits while another caller has it.
func (c *Cache) lockBuildDir(ctx context.Context, buildDir string) (*filelock.Lock, error) {
	for ctx.Err() == nil {
		if err := os.MkdirAll(buildDir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, c.failure(err)
		}
		if held, err := tryLock(buildDir, filelock.Exclusive); held != nil || err != nil {
			return held, c.failure(err)
		}
		time.Sleep(retryInterval)
	}
	return nil, context.Cause(ctx)
}

// adopt gives checksums to an entry that was built without, and says whether it is sound now.
func adopt(dir string) bool {
	files, _ := os.ReadDir(dir)
	hasFile := slices.ContainsFunc(files, func(f fs.DirEntry) bool { return f.Type().IsRegular() })
	return hasFile && writeSums(dir) == nil && syncWith(filepath.Join(dir, sumsFile), unix.Fsync) == nil
}

// build makes an entry in buildDir, and puts it in the place of whatever is at dir.
func (c *Cache) build(buildDir, dir string, build func(dir string) error) (*filelock.Lock, error) {
	c.sweep()
	discardContents(buildDir)

	// The name is new because a killed builder's child may still write under the old one.
	draft, err := os.MkdirTemp(buildDir, "")
	if err != nil {
		return nil, c.failure(err)
	}
	if err := build(draft); err != nil {
		if isFull(err) {
			return nil, c.failure(err)
		}
		return nil, err
	}
	held, err := publish(draft, dir, filepath.Join(buildDir, "replaced"))
	return held, c.failure(err)
}

func (c *Cache) hold(dir string, held *filelock.Lock) {
	// The time only tells Trim which entries were used last, so a failure to set it does no harm.
	_ = os.Chtimes(dir, time.Time{}, time.Now())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held[dir] = append(c.held[dir], held)
}

// Release undoes one call of Entry that returned dir.
func (c *Cache) Release(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	locks := c.held[dir]
	if len(locks) == 0 {
		return
	}
	locks[0].Release()
	if len(locks) == 1 {
		delete(c.held, dir)
	} else {
		c.held[dir] = locks[1:]
	}
}

// Drop is Release for an entry that has proved to be of no use. It also removes the entry,
// even if others hold it, unless one of them has replaced it since.
func (c *Cache) Drop(dir string) {
	defer c.Release(dir)
	if c.holdsCurrent(dir) {
		c.remove(dir)
	}
}

// Recheck is Verify for an entry that the caller holds. It also fails if the entry has been replaced since.
func (c *Cache) Recheck(dir string) error {
	if err := Verify(dir); err != nil {
		return err
	}
	if !c.holdsCurrent(dir) {
		return fmt.Errorf("another run has replaced %s", dir)
	}
	return nil
}

func (c *Cache) holdsCurrent(dir string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	locks := c.held[dir]
	return len(locks) > 0 && locks[0].IsAt(dir)
}

// Close releases every entry. It never fails.
func (c *Cache) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, locks := range c.held {
		for _, l := range locks {
			l.Release()
		}
	}
	clear(c.held)
	return nil
}

// Temp returns a file without a name on the cache's disk. Its space is freed when it is closed.
func (c *Cache) Temp() (*os.File, error) {
	f, err := os.CreateTemp(c.work(), "temp-")
	if err != nil {
		return nil, c.failure(err)
	}
	// A sweep may have been quicker.
	if err := os.Remove(f.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.Close()
		return nil, c.failure(err)
	}
	return f, nil
}
