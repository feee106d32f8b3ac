package verifier

import (
	"maps"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// promise turns what the operation that returned at time t promised into vows, by the file system's rules.
func (o *Oracle) promise(t int, step *validfinder.Step) {
	p := step.Promise
	if p.Scope == validfinder.Nothing {
		return
	}
	o.promised = append(o.promised, t)
	n := o.inodes[p.Inode]
	switch {
	case p.Scope == validfinder.Everything:
		o.syncTimes = append(o.syncTimes, t)
		o.vow(&o.syncs, specs.SyncKeepsAll, t)
	case p.Scope == validfinder.Effects:
		o.promiseEffects(t, step)
	case n == nil:
	case n.kind == tree.Directory:
		o.promiseDirectory(t, n, p.Scope)
	case n.kind == tree.File:
		o.promiseFile(t, n, p)
	}
}

// vow adds to a list that nothing older than time t comes back, if the file system has the rule.
func (o *Oracle) vow(list *vows, rule specs.Rule, t int) {
	if promise, ok := o.rules[rule]; ok {
		*list = append(*list, vow{t, t, promise})
	}
}

func (o *Oracle) promiseFile(t int, n *life, p validfinder.Promise) {
	if p.Range == nil {
		o.vow(&n.dataVows, specs.FsyncKeepsFile, t)
		o.vow(&n.reservedVows, specs.FsyncKeepsReserved, t)
	} else {
		o.promiseRange(t, n, *p.Range, p.Scope == validfinder.Inode)
	}
	// fdatasync(2) covers only what is needed to read the data, and generic/392 asks no more of it.
	if p.Scope != validfinder.Inode {
		return
	}
	o.vow(&n.attributeVows, specs.FsyncKeepsFile, t)
	if _, all := o.rules[specs.FsyncKeepsLinks]; all {
		o.promiseLinks(t, n, specs.FsyncKeepsLinks)
	} else {
		o.vow(&n.nameVows, specs.FsyncKeepsName, t)
	}
}

// promiseRange covers the blocks in a range, and as much size as it takes to read them. That is
// all of the range if the operation itself wrote it. A hole, which msync may be given, takes none.
func (o *Oracle) promiseRange(t int, n *life, r tree.Range, written bool) {
	promise, ok := o.rules[specs.FsyncKeepsFile]
	if !ok {
		return
	}
	var end int64
	if written {
		end = r.End
	}
	for _, index := range n.dirtyWithin(r) {
		delete(n.dirtyBlocks, index)
		o.vow(&n.blocks[index].vows, specs.FsyncKeepsFile, t)
		if !n.blocks[index].values.at(t).Zero() {
			end = max(end, min((index+1)*tree.BlockSize, r.End))
		}
	}
	n.shrinkVows = append(n.shrinkVows, vow{t, n.shrunk, promise})
	n.reaches = append(n.reaches, reach{vow{t, t, promise}, min(end, n.sizes.at(t).bytes)})
}

// dirtyWithin takes time bounded by both the range and the number of dirty blocks.
func (n *life) dirtyWithin(r tree.Range) []int64 {
	first, last := r.Start/tree.BlockSize, (r.End-1)/tree.BlockSize
	if last-first > int64(len(n.dirtyBlocks)) {
		return slices.DeleteFunc(slices.Collect(maps.Keys(n.dirtyBlocks)), func(index int64) bool { return index < first || index > last })
	}
	var indexes []int64
	for index := first; index <= last; index++ {
		if n.dirtyBlocks[index] {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (o *Oracle) promiseDirectory(t int, n *life, scope validfinder.Scope) {
	// The manual says nothing of a directory that has been removed.
	removed := n != o.root && !slices.ContainsFunc(n.links, func(l *link) bool { return l.died > t })
	if !removed {
		o.vow(&n.entryVows, specs.FsyncKeepsEntries, t)
	}
	if scope != validfinder.Inode {
		return
	}
	if !removed {
		o.vow(&n.attributeVows, specs.FsyncKeepsEntries, t)
	}
	o.promiseLinks(t, n, specs.FsyncKeepsDirName)
}

// promiseLinks covers each slot that n has entered or left, but not what another inode has done there since.
func (o *Oracle) promiseLinks(t int, n *life, rule specs.Rule) {
	promise, ok := o.rules[rule]
	if !ok {
		return
	}
	o.vow(&n.nameVows, rule, t)
	for s, changed := range n.dirtySlots {
		if l := s.values.at(t); l == nil || l.inode != n {
			s.left[n] = append(s.left[n], vow{t, changed, promise})
		} else if changed > s.vows.latest(t).floor {
			s.vows = append(s.vows, vow{t, changed, promise})
		}
	}
	n.dirtySlots = map[*slot]int{}
}

// promiseEffects covers what one operation changed, and not what else was pending in the same inodes.
func (o *Oracle) promiseEffects(t int, step *validfinder.Step) {
	v := vow{t, t, specs.Promise{Level: specs.Bug, Source: "the spec, which declares this ioctl durable"}}
	for _, change := range step.Inodes {
		n := o.inodes[change.Inode]
		if n.born == t {
			n.attributeVows, n.dataVows = append(n.attributeVows, v), append(n.dataVows, v)
			continue
		}
		n.effectVows = append(n.effectVows, v)
		var end int64
		for _, b := range change.Blocks {
			n.blocks[b.Index].vows = append(n.blocks[b.Index].vows, v)
			if !b.Zero() {
				end = max(end, (b.Index+1)*tree.BlockSize)
			}
		}
		if before := n.sizes.at(t - 1).bytes; change.Size < before {
			n.shrinkVows = append(n.shrinkVows, v)
		} else if change.Size > before {
			end = change.Size
		}
		if end > 0 {
			n.reaches = append(n.reaches, reach{v, min(end, change.Size)})
		}
	}
	for _, name := range step.Names {
		s := o.inodes[name.Dir].entries[name.Name]
		s.effects = append(s.effects, v)
	}
}
