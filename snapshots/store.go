// Package snapshots keeps crash states as disk images that plain QEMU can boot with.
//
// A kept state is a folder that stands alone, and so can be moved or copied:
//
//	base.qcow2    the disk before the first write; read-only
//	crash.qcow2   the blocks in which the state differs, with base.qcow2 as its backing file
//
// A state of several disks has such a pair for each: base2.qcow2 and crash2.qcow2 are those of the second.
//
// The folders of one Store share the base's space on disk. On btrfs each is a snapshot of a
// subvolume that holds the base; elsewhere, or without cgo, the base is hard-linked into each.
package snapshots

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	baseFile  = "base.qcow2"
	crashFile = "crash.qcow2"
)

// Kind says what a Store's folders are.
type Kind string

// The kinds of Store.
const (
	Folders    Kind = "folders"    // plain folders
	Subvolumes Kind = "subvolumes" // btrfs subvolume snapshots
)

// Store keeps states of one base image in a folder, which other Stores, in this process or in
// others, may use at the same time. It is safe for concurrent use.
type Store struct {
	dir      string
	base     Image
	disks    int // which lie end to end in base, and in each state
	kind     Kind
	work     *workDir
	template string // within work: a folder that holds the base alone
	drafts   atomic.Int64

	closeMu sync.RWMutex // shared by Keep, exclusive for Close
	closed  bool

	baseMu sync.Mutex // guards the template's base
	bases  int        // the disks that it has so far
}

// Open makes dir if need be, and clears away the unfinished work of Stores that were killed
// there. base is first read by Keep, and must not change until Close. It may be [Sparse].
func Open(dir string, base Image) (*Store, error) { return OpenDisks(dir, base, 1) }

// OpenDisks is Open for images in which a number of disks, each of the same number of 4 KiB blocks, lie end to end.
func OpenDisks(dir string, base Image, disks int) (*Store, error) {
	if disks < 1 || disks > 1 && base.Size()%int64(disks*clusterSize) != 0 {
		return nil, fmt.Errorf("%d bytes are not %d disks of whole blocks", base.Size(), disks)
	}
	if err := checkSize(base.Size()); err != nil {
		return nil, err
	}
	work, err := newWorkDir(dir)
	if err != nil {
		return nil, fmt.Errorf("keep states in %s: %w", dir, err)
	}
	s := &Store{dir: dir, base: base, disks: disks, kind: Subvolumes, work: work,
		template: filepath.Join(work.path, "template")}
	if createSubvolume(s.template) != nil {
		s.kind = Folders
		if err := os.Mkdir(s.template, 0o777); err != nil {
			return nil, errors.Join(fmt.Errorf("keep states in %s: %w", dir, err), work.remove())
		}
	}
	return s, nil
}

// Kind says what the kept folders are.
func (s *Store) Kind() Kind { return s.kind }

// Keep stores state in a new folder called name, and returns the folder's path. The caller may
// add files of its own. state is as large as the base, and changed lists, in ascending order,
// the 4 KiB blocks in which it may differ. An image's size is rounded up to a multiple of 512.
//
// The folder appears whole or not at all. If the name is taken, the error is [fs.ErrExist].
func (s *Store) Keep(name string, state Image, changed []int64) (dir string, err error) {
	s.closeMu.RLock()
	defer s.closeMu.RUnlock()
	if err := s.check(name, state, changed); err != nil {
		return "", fmt.Errorf("keep %q: %w", name, err)
	}
	dir = filepath.Join(s.dir, name)
	draft := filepath.Join(s.work.path, strconv.FormatInt(s.drafts.Add(1), 10))
	if err := s.build(dir, draft, state, changed); err != nil {
		return "", errors.Join(fmt.Errorf("keep %s: %w", dir, err), os.RemoveAll(draft))
	}
	return dir, nil
}

func (s *Store) check(name string, state Image, changed []int64) error {
	switch {
	case s.closed:
		return fs.ErrClosed
	case name == "" || name == "." || name == ".." || strings.ContainsRune(name, filepath.Separator):
		return errors.New("a name must be one path element")
	case strings.HasPrefix(name, workPrefix):
		return fmt.Errorf("names that start with %s are reserved", workPrefix)
	case state.Size() != s.base.Size():
		return fmt.Errorf("the state has %d bytes, but the base has %d", state.Size(), s.base.Size())
	}
	next, blocks := int64(0), ceilDiv(state.Size(), clusterSize)
	for _, block := range changed {
		if block < next || block >= blocks {
			return fmt.Errorf("changed block %d is out of order, or outside the image's %d blocks", block, blocks)
		}
		next = block + 1
	}
	return nil
}

func (s *Store) build(dir, draft string, state Image, changed []int64) error {
	if _, err := os.Lstat(dir); err == nil {
		return fs.ErrExist
	}
	if err := s.cloneTemplate(draft); err != nil {
		return err
	}
	if err := s.writeLayers(draft, crashFile, state, changed); err != nil {
		return err
	}
	// If two calls race for a name, the second rename fails, since a kept folder is never empty.
	return os.Rename(draft, dir)
}

// cloneTemplate makes a folder at path that holds the base.
func (s *Store) cloneTemplate(path string) error {
	s.baseMu.Lock()
	defer s.baseMu.Unlock()
	for ; s.bases < s.disks; s.bases++ {
		base := filepath.Join(s.template, FileOf(baseFile, s.bases))
		if err := writeBase(base, Part(s.base, s.bases, s.disks)); err != nil {
			return err
		}
	}
	if s.kind == Subvolumes {
		return snapshotSubvolume(path, s.template)
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	for disk := range s.disks {
		name := FileOf(baseFile, disk)
		if err := shareFile(filepath.Join(path, name), filepath.Join(s.template, name), os.Link); err != nil {
			return err
		}
	}
	return nil
}

// writeLayers stores each disk of a state in dir, over its base.
func (s *Store) writeLayers(dir, file string, state Image, changed []int64) error {
	for disk := range s.disks {
		base := Part(s.base, disk, s.disks)
		err := writeCrash(filepath.Join(dir, FileOf(file, disk)), FileOf(baseFile, disk), base,
			Part(state, disk, s.disks), blocksOfPart(changed, disk, base.Size()))
		if err != nil {
			return err
		}
	}
	return nil
}

// Close waits for calls of Keep, and removes all that the Store made except the kept folders.
func (s *Store) Close() error {
	s.closeMu.Lock()
	defer s.closeMu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	return s.work.remove()
}
