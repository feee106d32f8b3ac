package verifier

import (
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// addPromises records what the operation that returned at time t has promised, by the file system's rules.
func (o *Oracle) addPromises(t int, step *validfinder.Step) {
	p := step.Promise
	if p.Scope == validfinder.Nothing {
		return
	}
	o.promised = append(o.promised, t)
	n := o.inodes[p.Inode]
	switch {
	case p.Scope == validfinder.Everything:
		o.syncTimes = append(o.syncTimes, t)
		o.promiseBy(&o.syncs, specs.SyncKeepsAll, t)
	case p.Scope == validfinder.Effects:
		o.promiseEffects(t, step)
	case n == nil:
	case n.kind == tree.Directory:
		o.promiseDirectory(t, n, p.Scope)
	case n.kind == tree.File:
		o.promiseFile(t, n, p)
	}
}

// promiseBy adds to a list the promise that no value from before time t comes back, if the file system has the rule.
func (o *Oracle) promiseBy(list *promises, rule specs.Rule, t int) {
	if terms, ok := o.rules[rule]; ok {
		*list = append(*list, promise{t, t, terms})
	}
}

func (o *Oracle) promiseFile(t int, n *inodeHistory, p validfinder.Promise) {
	if p.Range == nil {
		o.promiseBy(&n.dataPromises, specs.FsyncKeepsFile, t)
		o.promiseBy(&n.reservedPromises, specs.FsyncKeepsReserved, t)
	} else {
		o.promiseRange(t, n, *p.Range, p.Written)
	}
	// fdatasync(2) covers only what is needed to read the data, and generic/392 asks no more of it.
	if p.Scope != validfinder.Inode {
		return
	}
	o.promiseBy(&n.attributePromises, specs.FsyncKeepsFile, t)
	if _, all := o.rules[specs.FsyncKeepsLinks]; all {
		o.promiseLinks(t, n, specs.FsyncKeepsLinks)
	} else {
		o.promiseBy(&n.namePromises, specs.FsyncKeepsName, t)
	}
}

// promiseRange covers the blocks in a range, and as much of the size as it takes to read them. If the operation wrote
// the range itself, the size must reach its end. For msync it must reach only the last block that is no hole.
func (o *Oracle) promiseRange(t int, n *inodeHistory, r tree.Range, written bool) {
	terms, ok := o.rules[specs.FsyncKeepsFile]
	if !ok {
		return
	}
	var end int64
	if written {
		end = r.End
	}
	for _, index := range n.dirtyWithin(r) {
		delete(n.dirtyBlocks, index)
		o.promiseBy(&n.blocks[index].promises, specs.FsyncKeepsFile, t)
		if !n.blocks[index].values.at(t).Zero() {
			end = max(end, min((index+1)*tree.BlockSize, r.End))
		}
	}
	n.shrinkPromises = append(n.shrinkPromises, promise{t, n.shrunk, terms})
	n.minSizes = append(n.minSizes, minSize{promise{t, t, terms}, min(end, n.sizes.at(t).bytes)})
}

// dirtyWithin returns the dirty blocks in a range. It goes through the range or the dirty blocks, whichever is less.
func (n *inodeHistory) dirtyWithin(r tree.Range) []int64 {
	first, last := r.Start/tree.BlockSize, (r.End-1)/tree.BlockSize
	if last-first > int64(len(n.dirtyBlocks)) {
		outside := func(index int64) bool { return index < first || index > last }
		return slices.DeleteFunc(slices.Collect(maps.Keys(n.dirtyBlocks)), outside)
	}
	var indexes []int64
	for index := first; index <= last; index++ {
		if n.dirtyBlocks[index] {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (o *Oracle) promiseDirectory(t int, n *inodeHistory, scope validfinder.Scope) {
	// The manual says nothing of a directory that has been removed.
	removed := n != o.root && !slices.ContainsFunc(n.links, func(l *link) bool { return l.removed > t })
	if !removed {
		o.promiseBy(&n.entryPromises, specs.FsyncKeepsEntries, t)
	}
	if scope != validfinder.Inode {
		return
	}
	if !removed {
		o.promiseBy(&n.attributePromises, specs.FsyncKeepsEntries, t)
	}
	o.promiseLinks(t, n, specs.FsyncKeepsDirName)
}

// promiseLinks covers each name that n has gained or lost. It promises nothing of other inodes that have had the name.
func (o *Oracle) promiseLinks(t int, n *inodeHistory, rule specs.Rule) {
	terms, ok := o.rules[rule]
	if !ok {
		return
	}
	o.promiseBy(&n.namePromises, rule, t)
	for d, changed := range n.dirtyDirents {
		if l := d.values.at(t); l == nil || l.inode != n {
			d.left[n] = append(d.left[n], promise{t, changed, terms})
		} else if changed > d.promises.latest(t).floor {
			d.promises = append(d.promises, promise{t, changed, terms})
		}
	}
	n.dirtyDirents = map[*dirent]int{}
}

// promiseEffects covers what one operation changed, and not what else was pending in the same inodes.
func (o *Oracle) promiseEffects(t int, step *validfinder.Step) {
	p := promise{t, t, specs.Promise{Level: specs.Bug, Source: "the spec, which declares this ioctl durable"}}
	for _, change := range step.Inodes {
		n := o.inodes[change.Inode]
		if n.created == t {
			n.attributePromises = append(n.attributePromises, p)
			n.dataPromises = append(n.dataPromises, p)
			continue
		}
		n.effectPromises = append(n.effectPromises, p)
		var end int64
		for _, b := range change.Blocks {
			n.blocks[b.Index].promises = append(n.blocks[b.Index].promises, p)
			if !b.Zero() {
				end = max(end, (b.Index+1)*tree.BlockSize)
			}
		}
		if before := n.sizes.at(t - 1).bytes; change.Size < before {
			n.shrinkPromises = append(n.shrinkPromises, p)
		} else if change.Size > before {
			end = change.Size
		}
		if end > 0 {
			n.minSizes = append(n.minSizes, minSize{p, min(end, change.Size)})
		}
	}
	for _, name := range step.Names {
		d := o.inodes[name.Dir].entries[name.Name]
		d.effects = append(d.effects, p)
	}
}
