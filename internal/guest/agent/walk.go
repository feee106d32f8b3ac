package agent

import (
	"errors"
	"math"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/tree"
)

// maxDepth ends a walk into a directory that contains itself.
const maxDepth = 20_000

// A walker reads the whole tree. It moves its working directory, so that no path grows too long.
type walker struct {
	reader
	identify func(dir int, name string) (tree.ID, error)
	tree     *tree.Tree
}

func (a *agent) walk() (*tree.Tree, error) {
	w := walker{a.reader(), a.identify, &tree.Tree{Inodes: map[tree.ID]*tree.Inode{}}}
	root, err := w.visit("", ".", ".", 0)
	if w.tree.Root = root; root == "" {
		w.tree.Inodes[root] = &tree.Inode{}
	}
	if err := errors.Join(err, unix.Chdir("/")); err != nil || root == "" {
		return w.tree, err
	}
	w.tree.Inodes[root].Global, err = a.readGlobal()
	return w.tree, w.note(".", err)
}

// note keeps a refusal as a fault of the tree, and passes on any other error.
func (w *walker) note(full string, err error) error {
	var r refusal
	if !errors.As(err, &r) {
		return err
	}
	r.Path = full
	w.tree.Faults = append(w.tree.Faults, tree.Fault(r))
	return nil
}

// visit reads name in the working directory, and all below it. It returns no ID if the name leads nowhere.
func (w *walker) visit(parent tree.ID, name, full string, depth int) (tree.ID, error) {
	id, err := w.identify(unix.AT_FDCWD, name)
	if err != nil {
		return "", w.note(full, refused("lookup", "", err))
	}
	if seen := w.tree.Inodes[id]; seen != nil {
		if seen.Type != tree.Directory || len(seen.Entries) > 0 {
			return id, nil
		}
		// Where a snapshot leaves out nested subvolumes, their empty stand-ins share one file handle.
		id = parent + "/" + tree.ID(name)
	}
	n, err := w.inode(name, tree.Range{End: math.MaxInt64})
	if n == nil {
		return "", w.note(full, err)
	}
	w.tree.Inodes[id] = n
	if err == nil && n.Type == tree.Directory {
		err = w.enter(id, name, full, depth)
	}
	return id, w.note(full, err)
}

func (w *walker) enter(id tree.ID, name, full string, depth int) error {
	if depth > maxDepth {
		return refused("open", "", unix.ELOOP)
	}
	n := w.tree.Inodes[id]
	return eachEntry(name, w.buffer, func(child string) error {
		if n.Entries == nil {
			n.Entries = map[string]tree.ID{}
		}
		if n.Entries[child] != "" {
			return w.note(path.Join(full, child), refused("readdir", "", unix.EEXIST))
		}
		n.Entries[child] = id // not empty any more, should the child lead back here
		childID, err := w.visit(id, child, path.Join(full, child), depth+1)
		if n.Entries[child] = childID; childID == "" {
			delete(n.Entries, child)
		}
		return err
	})
}

// eachEntry calls visit for each name in a directory, in order, with that directory as the working one.
// If it has entries, the working directory is left somewhere below it.
func eachEntry(dir string, buffer []byte, visit func(name string) error) error {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOATIME|unix.O_NOFOLLOW, 0)
	if err != nil {
		return refused("open", "", err)
	}
	defer unix.Close(fd)
	var names []string
	for {
		n, err := unix.Getdents(fd, buffer[:64<<10])
		if err != nil {
			return refused("readdir", "", err)
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	slices.Sort(names)
	for _, name := range names {
		if err := unix.Fchdir(fd); err != nil {
			return refused("chdir", "", err)
		}
		if err := visit(name); err != nil {
			return err
		}
	}
	return nil
}
