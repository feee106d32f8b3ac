package agent

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// An inodeKey tells apart the inodes that exist at one time.
type inodeKey struct{ device, number uint64 }

func keyOf(stat *unix.Stat_t) inodeKey { return inodeKey{stat.Dev, stat.Ino} }

// A surveyor reports how the names and files on the disk change while a program runs.
//
// It must not change what is written when. Reading a file does not, but closing one that was truncated starts
// its writeback on most file systems. So each file that the program changes is held open until the program ends.
type surveyor struct {
	buffer []byte
	flow   flow
	files  map[inodeKey]*surveyed
	names  map[string]*surveyed
	count  trace.FileID
	// untraced says that the program submits I/O which no system call describes.
	untraced bool
	writable map[inodeKey]bool // it has opened them so
}

// A surveyed is an inode as it was last seen.
type surveyed struct {
	id      trace.FileID
	key     inodeKey
	name    string // one that it had in the last walk
	fd      int    // or -1
	content trace.Content
	extends bool
	changed unix.Timespec

	written bool // since it was last read
	mapped  bool // shared and writable, so it may change at any time
}

// newSurveyor returns the names that are there now, too.
func newSurveyor(buffer []byte) (*surveyor, []trace.Sighting, error) {
	s := &surveyor{buffer: buffer, flow: flow{}, writable: map[inodeKey]bool{}, files: map[inodeKey]*surveyed{}}
	seen, err := s.survey(true)
	s.release()
	return s, seen, err
}

// release closes the files that are held open.
func (s *surveyor) release() {
	for _, f := range s.files {
		f.release()
	}
}

func (f *surveyed) release() {
	if f.fd >= 0 {
		closeAll(f.fd)
		f.fd = -1
	}
}

// complete adds to an event what has changed. Writes are not followed one by one: a version of a
// file is seen when the program closes, syncs, truncates or renames it, or prints.
func (s *surveyor) complete(e *protocol.Event) (err error) {
	switch {
	case e.Stage >= protocol.Ended:
		defer s.release()
		e.Seen, err = s.survey(true)
	case e.Stage == protocol.Entered:
		if e.Effect.Syncs() || e.Effect == trace.Truncates || e.Effect == trace.Names {
			e.Seen, err = s.survey(false)
		}
	case e.Effect == trace.Names || e.Effect == trace.Truncates || e.Creates:
		e.Seen, err = s.survey(true)
	case e.Effect == trace.Closes || e.Effect == trace.Prints || e.Effect == trace.SyncsWrite:
		e.Seen, err = s.survey(false)
	}
	return err
}

// survey returns what has changed since the last one, by path. Without walk, no name has.
func (s *surveyor) survey(walk bool) (seen []trace.Sighting, err error) {
	before := s.names
	if walk {
		if err := s.walk(); err != nil {
			return nil, err
		}
	}
	changed := map[*surveyed]bool{}
	for _, f := range s.files {
		if f.written || f.mapped || s.untraced && s.writable[f.key] {
			if changed[f], err = s.reread(f); err != nil {
				return nil, err
			}
		}
	}
	for name, f := range s.names {
		if before[name] != f || changed[f] {
			seen = append(seen, trace.Sighting{Path: name, File: f.id, Content: f.content, Extends: f.extends,
				Sources: slices.Sorted(maps.Keys(s.flow[f.key])), Target: targetOf(name, f.content.Type)})
		}
	}
	for name := range before {
		if s.names[name] == nil {
			seen = append(seen, trace.Sighting{Path: name})
		}
	}
	slices.SortFunc(seen, func(a, b trace.Sighting) int { return strings.Compare(a.Path, b.Path) })
	return seen, nil
}

// targetOf returns the name on the disk that a symbolic link leads to, or nothing.
func targetOf(name string, kind tree.Type) string {
	if kind != tree.Symlink {
		return ""
	}
	target, err := os.Readlink(name)
	if err != nil { // another task has just moved it
		return ""
	}
	if !path.IsAbs(target) {
		target = path.Join(workFolder, path.Dir(name), target)
	}
	if target, ok := onDisk(path.Join(hostRoot, target)); ok {
		return target
	}
	return ""
}

// walk finds the names, and forgets the inodes that have none, since their numbers are reused.
func (s *surveyor) walk() error {
	files, names := map[inodeKey]*surveyed{}, map[string]*surveyed{}
	err := eachName(s.buffer, func(name string, stat *unix.Stat_t) error {
		key := keyOf(stat)
		f := cmp.Or(files[key], s.files[key])
		if f == nil {
			s.count++
			f = &surveyed{id: s.count, key: key, fd: -1}
		}
		f.written = f.written || f.content.Type == "" || f.changed != stat.Ctim ||
			f.content.Type == tree.File && f.content.Size != stat.Size
		f.name, f.changed, files[key], names[name] = name, stat.Ctim, f, f
		return nil
	})
	for key, f := range s.files {
		if files[key] == nil {
			f.release()
		}
	}
	s.files, s.names = files, names
	return err
}

// reread says whether the content of f has changed.
func (s *surveyor) reread(f *surveyed) (bool, error) {
	found, err := readContent(f.name, &f.fd, []int64{f.content.Size}, s.buffer)
	if errors.Is(err, unix.ENOENT) { // another task has just moved it, and the walk after that call finds it
		return false, nil
	}
	if f.written = false; err != nil || found.Content == f.content {
		return false, refused("read", f.name, err)
	}
	if found.Size == 0 {
		delete(s.flow, f.key)
	}
	f.content, f.extends = found.Content, found.StartsWith(f.content)
	return true, nil
}

// fsync syncs the file or folder with an ID, if it still has a name.
func (s *surveyor) fsync(id trace.FileID) error {
	for _, f := range s.files {
		if f.id != id {
			continue
		}
		fd := f.fd
		if fd < 0 {
			var err error
			if fd, err = openQuietly(f.name); err != nil {
				return nil // another task has just moved it
			}
			defer closeAll(fd)
		}
		return refused("fsync", f.name, unix.Fsync(fd))
	}
	return nil
}

// readDisk reads every name of a recovered file system, with the prefixes of those lengths.
func (a *agent) readDisk(lengths []int64) (trace.Disk, error) {
	var names []string
	err := eachName(a.buffer, func(name string, _ *unix.Stat_t) error {
		names = append(names, name)
		return nil
	})
	disk := trace.Disk{}
	for _, name := range names {
		f := surveyed{fd: -1}
		found, readErr := readContent(name, &f.fd, lengths, a.buffer)
		f.release()
		disk[name], err = found, cmp.Or(err, refused("read", name, readErr))
	}
	return disk, err
}

// eachName visits the root and every name below it, in order. A running program may remove one meanwhile.
func eachName(buffer []byte, visit func(name string, stat *unix.Stat_t) error) error {
	var enter func(name, full string) error
	enter = func(name, full string) error {
		var stat unix.Stat_t
		err := refused("lstat", full, unix.Lstat(name, &stat))
		if err == nil {
			err = visit(full, &stat)
		}
		if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			err = eachEntry(name, buffer, func(child string) error { return enter(child, path.Join(full, child)) })
		}
		if r, ok := errors.AsType[refusal](err); ok && r.Errno == unix.ENOENT {
			return nil
		}
		return err
	}
	return cmp.Or(enter(".", "."), unix.Chdir("/"))
}

func openQuietly(name string) (int, error) {
	return unix.Open(name, unix.O_RDONLY|unix.O_NOATIME|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// readContent reads a name. A regular file is read through *fd, which is opened unless it is, and left open.
func readContent(name string, fd *int, lengths []int64, buffer []byte) (found trace.Found, err error) {
	var stat unix.Stat_t
	if *fd >= 0 {
		err = unix.Fstat(*fd, &stat)
	} else {
		err = unix.Lstat(name, &stat)
	}
	if err != nil {
		return found, err
	}
	n, summer := newInode(&stat), trace.NewSummer(lengths)
	switch n.Type {
	case tree.Symlink:
		length, err := unix.Readlink(name, buffer[:unix.PathMax])
		summer.Add(0, buffer[:max(length, 0)])
		return summer.Finish(n.Type, int64(length)), err
	case tree.File:
		if *fd < 0 {
			if *fd, err = openQuietly(name); err != nil {
				return found, err
			}
		}
		err = eachData(*fd, n.Size, buffer, summer.Add)
	}
	return summer.Finish(n.Type, n.Size), err
}

// eachData visits the first size bytes of a file in pieces that start on a block, and skips holes.
func eachData(fd int, size int64, buffer []byte, visit func(offset int64, data []byte)) error {
	const piece = 256 << 10
	for off := int64(0); off < size; off += piece {
		data, err := unix.Seek(fd, off, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && data >= size {
			return nil
		}
		if err != nil {
			return err
		}
		off = data &^ (tree.BlockSize - 1)
		n, err := unix.Pread(fd, buffer[:min(piece, size-off)], off)
		if err != nil {
			return err
		}
		visit(off, buffer[:n])
	}
	return nil
}
