package generator

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// A volume is a directory that an ioctl made, with all below it down to the next
// such directory. A file cannot be linked or moved from one volume to another.

// volumeAt gives the volume that an entry of dir belongs to; none is that of the root.
func (w *fsTree) volumeAt(dir workload.Path) inodeID {
	id := w.names[dir]
	if w.inodes[id].resource != "" {
		return id
	}
	return w.inodes[id].volume
}

// mayHold reports whether the inode can have the name. A volume itself can move anywhere.
func (w *fsTree) mayHold(name workload.Path, id inodeID) bool {
	n, dir := w.inodes[id], parent(name)
	return (n.resource != "" || n.volume == w.volumeAt(dir)) && w.fitsPolicy(dir, id)
}

func (w *fsTree) volumes(resource string) []workload.Path {
	return slices.DeleteFunc(w.paths(directory), func(p workload.Path) bool {
		return w.inodes[w.names[p]].resource != resource
	})
}

// makeVolume makes an empty one if like is "". Otherwise it copies the volume at like.
func (w *fsTree) makeVolume(p workload.Path, resource string, like workload.Path) bool {
	names := sortedKeys(w.names)
	if !w.create(p, directory) {
		return false
	}
	made := w.names[p]
	w.inodes[made].resource = resource
	if like == "" {
		return true
	}
	source, copies := w.volumeAt(like), map[inodeID]inodeID{}
	for _, name := range names {
		if name == "." || like != "." && !below(name, like) || w.volumeAt(parent(name)) != source {
			continue
		}
		id := w.names[name]
		if copies[id] == none {
			n := w.inodes[id]
			if n.resource != "" {
				n = inode{kind: placeholder}
			}
			n.volume = made
			copies[id] = w.add(n)
		}
		if like != "." {
			name = name[len(like)+1:]
		}
		w.names[p+"/"+name] = copies[id]
	}
	return true
}

// removeVolume removes all that the volume holds, unless that includes another.
func (w *fsTree) removeVolume(p workload.Path, resource string) bool {
	inside := slices.DeleteFunc(sortedKeys(w.names), func(name workload.Path) bool { return !below(name, p) })
	nested := slices.ContainsFunc(inside, func(name workload.Path) bool {
		return w.inodes[w.names[name]].resource != ""
	})
	if nested || w.inodes[w.names[p]].resource != resource {
		return false
	}
	for _, name := range append(inside, p) {
		delete(w.names, name)
	}
	return true
}

// mayRefuse reports whether op changes something that an ioctl may have locked.
func (w *fsTree) mayRefuse(op workload.Op) bool {
	if !op.Modifies() {
		return false
	}
	if op.Effect().Data == workload.Copies {
		op.Path, op.Handle = "", "" // the source is only read
	}
	touched := []inodeID{w.subject(op), w.names[op.Dest]}
	for _, p := range []workload.Path{op.Path, op.Dest} {
		if p != "" {
			touched = append(touched, w.names[parent(p)])
		}
	}
	return slices.ContainsFunc(touched, func(id inodeID) bool {
		return w.inodes[id].locked || w.inodes[w.inodes[id].volume].locked
	})
}
