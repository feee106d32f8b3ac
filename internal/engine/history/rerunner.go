package history

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// A rerunner is a guest as validfinder sees it.
//
// After a clean unmount the disk is all that is left of the operations so far. So where an earlier
// workload began with the same ones, its answers are given again, and the guest starts from its disk.
type rerunner struct {
	*driver.Guest
	target *target.Target
	// keys[i] names the first i+1 operations. It is nil once checkpoints are of no use.
	keys    []cache.Key
	from    checkpoint
	started bool

	answers []answer // those of from, then the guest's own
	given   int
	done    int // operations
	reached line
}

// An answer is what one call returned. That of a remount is empty.
type answer struct {
	result validfinder.Result
	tree   *tree.Tree
}

// newRerunner resumes from the longest prefix of w that prefixes has. prefixes may be nil.
func newRerunner(g *driver.Guest, t *target.Target, w *workload.Workload, prefixes *Prefixes) *rerunner {
	r := &rerunner{Guest: g, target: t, from: checkpoint{clock: t.Clock()}}
	// A longer workload is split at places that depend on its length. A checkpoint has no mount options.
	if prefixes != nil && t.Identity != "" && len(w.Ops) <= splits(t, w) && !w.StartsAnew() {
		key := cache.KeyOf(t.Identity)
		for _, op := range w.Ops {
			op.MayFail = false
			key = cache.KeyOf(key.String(), op.String(), fmt.Sprint(op.Moved))
			r.keys = append(r.keys, key)
		}
		if from, ok := prefixes.longest(r.keys); ok {
			r.from, r.answers, r.reached.bytes = from, slices.Clip(from.answers), int64(len(from.blocks))*statex.BlockSize
		}
	}
	return r
}

// adapt makes up for what the file system's IDs and names do not tell, and for a base that is a crash state.
func adapt(g validfinder.Guest, machine *driver.Guest, t *target.Target) validfinder.Guest {
	if t.Crashes > 0 {
		g = validfinder.AfterCrash(g, t.Undefined, func(ctx context.Context) error {
			return machine.Ask(ctx, protocol.DropPages{})
		})
	}
	if t.Profile.ByName {
		g = validfinder.ByName(g)
	}
	if t.Profile.IgnoresCase {
		g = validfinder.IgnoringCase(g)
	}
	return g
}

func (r *rerunner) Start(ctx context.Context) error {
	if r.started { // for a prefix that ends with a handle open
		r.keys, r.from = nil, checkpoint{clock: r.target.Clock()}
	}
	r.started, r.Profile = true, r.target.Profile
	r.Load(statex.Overlay{Below: r.target.Base, Blocks: r.from.blocks})
	return r.MountForWork(ctx, protocol.Exported, r.from.clock)
}

// ask gives the next answer of the checkpoint, or else the guest's.
func (r *rerunner) ask(guest func() (answer, error)) (answer, error) {
	if r.given == len(r.answers) {
		a, err := guest()
		if err != nil || r.keys == nil {
			return a, err
		}
		r.answers = append(r.answers, a)
	}
	r.given++
	return r.answers[r.given-1], nil
}

func (r *rerunner) Observe(ctx context.Context, index int, op workload.Op) (validfinder.Result, error) {
	r.done = index + 1
	a, err := r.ask(func() (answer, error) {
		result, err := r.Do(ctx, index, op, true)
		return answer{result: result}, err
	})
	return a.result, err
}

func (r *rerunner) Walk(ctx context.Context) (*tree.Tree, error) {
	a, err := r.ask(func() (answer, error) {
		t, err := r.Guest.Walk(ctx)
		return answer{tree: t}, err
	})
	if err == nil && a.tree == nil {
		return nil, fmt.Errorf("the cached prefix of %d operations was split at other places", r.from.done)
	}
	return a.tree, err
}

func (r *rerunner) Remount(ctx context.Context) error {
	_, err := r.ask(func() (answer, error) {
		if _, err := r.Do(ctx, 0, workload.Op{Verb: workload.Sync}, false); err != nil {
			return answer{}, err
		}
		if err := r.Stop(ctx); err != nil {
			return answer{}, err
		}
		if r.keys != nil {
			r.save()
		}
		return answer{}, r.MountForWork(ctx, protocol.Exported, 0)
	})
	return err
}

func (r *rerunner) Stop(ctx context.Context) error { return r.Ask(ctx, protocol.Unmount{}) }

// save adds a checkpoint of the unmounted disk, which shares what it can with the one before.
func (r *rerunner) save() {
	const rerunTime = 600 // seconds, so that the clock does not go back for whoever resumes
	before := r.from
	if n := len(r.reached.checkpoints); n > 0 {
		before = r.reached.checkpoints[n-1]
	}
	blocks := map[int64][]byte{}
	maps.Copy(blocks, before.blocks)
	for number, data := range r.After(r.Writes()).Blocks {
		if !bytes.Equal(blocks[number], data) {
			// A copy, so as not to hold on to all of the write that it was part of.
			blocks[number] = bytes.Clone(data)
			r.reached.bytes += statex.BlockSize
		}
	}
	const mapEntry, perAnswer = 64, 4 << 10
	r.reached.bytes += int64(mapEntry*len(blocks) + perAnswer*(len(r.answers)-len(before.answers)))
	r.reached.checkpoints = append(r.reached.checkpoints, checkpoint{key: r.keys[r.done-1], done: r.done,
		blocks: blocks, clock: r.from.clock + rerunTime, answers: append(slices.Clone(r.answers), answer{})})
}
