package validfinder

import (
	"context"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// AfterCrash is for a guest that starts from a crash state. undefined lists the files that could hold any data
// before the crash, and so still can.
//
// The last block of a recovered file may hold old bytes past the file's end, which must not show when the file grows.
// An operation need not touch those bytes, so the whole tree is read after the first that takes a file past them.
// A kernel may clear them only in a page that is cached. So dropPages is called to undo what the first walk has cached.
func AfterCrash(guest Guest, undefined []tree.ID, dropPages func(context.Context) error) Guest {
	return &recovered{Guest: guest, undefined: undefined, dropPages: dropPages}
}

type recovered struct {
	Guest
	undefined []tree.ID
	dropPages func(context.Context) error
	tails     map[tree.ID]int64 // the sizes of the recovered files that end inside a block; nil before the first walk
}

func (r *recovered) Walk(ctx context.Context) (*tree.Tree, error) {
	t, err := r.Guest.Walk(ctx)
	if err != nil || r.tails != nil {
		return t, err
	}
	r.tails = map[tree.ID]int64{}
	for id, n := range t.Inodes {
		if n.Size%tree.BlockSize != 0 {
			r.tails[id] = n.Size
		}
	}
	if len(r.tails) > 0 {
		err = r.dropPages(ctx)
	}
	return t, err
}

func (r *recovered) Observe(ctx context.Context, index int, op workload.Op) (Result, error) {
	result, err := r.Guest.Observe(ctx, index, op)
	if index == 0 {
		result.Undefined = r.undefined
	}
	size, hasTail := r.tails[result.Subject]
	if n := result.Inodes[result.Subject]; hasTail && n != nil && n.Size > size {
		delete(r.tails, result.Subject)
		result.Wider = true
	}
	return result, err
}
