package validfinder

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// IgnoringCase is for a file system on which a workload may spell a name otherwise
// than its directory does. Names are then taken only from walks.
func IgnoringCase(guest Guest) Guest { return caseless{guest} }

type caseless struct{ Guest }

func (c caseless) Observe(ctx context.Context, index int, op workload.Op) (Result, error) {
	result, err := c.Guest.Observe(ctx, index, op)
	result.Caseless, result.Wider = true, op.Modifies()
	return result, err
}

// ByName gives lasting IDs to a file system whose own change with each mount, or are soon reused.
// It walks the tree after each change, forgets the IDs that have left it, and carries the
// others over an unmount by their paths. None of them is one that the guest itself gives.
func ByName(guest Guest) Guest { return &renamer{Guest: guest} }

type renamer struct {
	Guest
	ids   map[tree.ID]tree.ID // by the guest's
	given int
	paths map[string]tree.ID // at the last walk
	stale bool               // the guest's IDs may have changed since then
}

func (r *renamer) id(own tree.ID) tree.ID {
	if own != "" && r.ids[own] == "" {
		r.given++
		r.ids[own] = tree.ID("#" + strconv.Itoa(r.given))
	}
	return r.ids[own]
}

func (r *renamer) Start(ctx context.Context) error {
	r.ids, r.paths, r.stale = map[tree.ID]tree.ID{}, nil, false
	return r.Guest.Start(ctx)
}

func (r *renamer) Remount(ctx context.Context) error {
	r.stale = true
	return r.Guest.Remount(ctx)
}

func (r *renamer) Observe(ctx context.Context, index int, op workload.Op) (Result, error) {
	result, err := r.Guest.Observe(ctx, index, op)
	change := op.Effect().Mount
	if err == nil && (change == workload.Remounts || change == workload.DropsCaches) {
		r.stale = true
		_, err = r.Walk(ctx)
	}
	// The guest may keep what it has returned.
	result.Subject, result.Wider = r.id(result.Subject), op.Modifies()
	result.Names, result.Arguments = slices.Clone(result.Names), slices.Clone(result.Arguments)
	for i, name := range result.Names {
		result.Names[i] = Name{r.id(name.Dir), name.Name, r.id(name.Inode)}
	}
	for i, id := range result.Arguments {
		result.Arguments[i] = r.id(id)
	}
	result.Inodes = r.renamed(result.Inodes)
	return result, err
}

func (r *renamer) Walk(ctx context.Context) (*tree.Tree, error) {
	own, err := r.Guest.Walk(ctx)
	if err != nil {
		return nil, err
	}
	if r.stale {
		clear(r.ids)
		for name, id := range own.Names() {
			r.ids[id] = r.paths[name]
		}
	}
	maps.DeleteFunc(r.ids, func(id, _ tree.ID) bool { return own.Inodes[id] == nil })
	t := &tree.Tree{Root: r.id(own.Root), Inodes: r.renamed(own.Inodes), Faults: own.Faults}
	r.paths, r.stale = maps.Collect(t.Names()), false
	return t, nil
}

func (r *renamer) renamed(own map[tree.ID]*tree.Inode) map[tree.ID]*tree.Inode {
	inodes := map[tree.ID]*tree.Inode{}
	for _, id := range slices.Sorted(maps.Keys(own)) {
		n := *own[id]
		n.Entries = maps.Clone(n.Entries)
		for _, name := range slices.Sorted(maps.Keys(n.Entries)) {
			n.Entries[name] = r.id(n.Entries[name])
		}
		inodes[r.id(id)] = &n
	}
	return inodes
}
