// Package logstates turns a dm-log-writes log into kept crash images, and an index of them.
package logstates

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"time"

	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/statex"
)

// Options says which states to keep, and where.
type Options struct {
	Log  string
	Base string // the disk before the log's first entry, raw or qcow2
	Out  string
	// Lose is how many unflushed writes a state may lack, and Budget how many states that lack
	// any are kept. Neither is negative.
	Lose, Budget int
	// Check, if set, is a shell command that judges each kept state, and Timeout how long it may take.
	Check   string
	Timeout time.Duration
	// Progress, if set, is called after each state is kept.
	Progress func(kept int)
}

// Summary says what became of a log's states: States = Kept + Duplicates + LeftOut.
type Summary struct {
	Writes   int `json:"writes"`
	Discards int `json:"discards"`
	Flushes  int `json:"flushes"`
	Marks    int `json:"marks"`
	// CutOff is how many entries the log counts after its last whole one. They give no states.
	CutOff uint64 `json:"cut_off,omitempty"`

	States     *big.Int `json:"states"`
	Kept       int      `json:"kept"`
	InOrder    int      `json:"in_order"`   // the kept states that lack no completed write
	Duplicates int      `json:"duplicates"` // byte for byte a kept state
	LeftOut    *big.Int `json:"left_out"`   // beyond the budget, and not compared

	Checked int      `json:"checked,omitempty"`
	Failed  []string `json:"failed,omitempty"` // the folders of those that failed the check

	Storage snapshots.Kind `json:"storage"`
	Index   string         `json:"index"`
}

// Run keeps the crash states of a log. It checks all its input before it writes to o.Out.
func Run(ctx context.Context, c *cache.Cache, o Options) (_ Summary, err error) {
	log, err := openLog(o.Log)
	if err != nil {
		return Summary{}, usage.Wrap(err)
	}
	defer func() { err = errors.Join(err, log.close()) }()

	base, err := baseimage.Open(ctx, c, o.Base)
	if errors.Is(err, baseimage.ErrUnusable) {
		err = usage.Wrap(err)
	}
	if err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, base.Close()) }()

	for i, e := range log.entries {
		if e.Length > base.Size()-e.Offset {
			return Summary{}, usage.Errorf(
				"%s: entry %d changes %d bytes at offset %d, past the end of %s, which has %d bytes; "+
					"is that the disk that was logged?",
				o.Log, i, e.Length, e.Offset, o.Base, base.Size())
		}
	}
	space, err := statex.NewSpace(log.entries, statex.Model{}, base)
	if err != nil {
		return Summary{}, err
	}

	sum, err := Keep(ctx, space, base, log.entries, o)
	sum.CutOff = log.cutOff
	return sum, err
}

// Keep is Run for a space that was made from entries and the disks in base. It ignores o.Log and o.Base.
func Keep(
	ctx context.Context, space *statex.Space, base snapshots.Image, entries []statex.Entry, o Options,
) (_ Summary, err error) {
	index, err := createIndex(o.Out, entries)
	if err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, index.close(err == nil)) }()
	store, err := snapshots.OpenDisks(o.Out, base, space.InOrder(0).Disks())
	if err != nil {
		return Summary{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	sum := countEntries(entries)
	sum.Storage, sum.Index = store.Kind(), index.path
	err = keepStates(ctx, o, space, store, index, &sum)
	return sum, err
}

func keepStates(
	ctx context.Context, o Options, space *statex.Space, store *snapshots.Store, index *index, sum *Summary,
) error {
	seen := map[[sha256.Size]byte]bool{}
	for state := range space.Enumerate(o.Lose) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		key := state.Key()
		if seen[key] {
			sum.Duplicates++
			continue
		}
		seen[key] = true
		// The in-order states come first, so stopping here leaves none of them out.
		inOrder := len(state.Lost()) == 0
		if !inOrder && sum.Kept-sum.InOrder >= o.Budget {
			break
		}

		name := fmt.Sprintf("state-%06d", sum.Kept)
		dir, err := store.Keep(name, state, state.Changed())
		if errors.Is(err, fs.ErrExist) {
			return errTaken(o.Out, name)
		}
		if err != nil {
			return err
		}
		checked, err := sum.check(ctx, o, dir)
		if err != nil {
			return err
		}
		if err := index.add(name, state, checked); err != nil {
			return err
		}
		sum.Kept++
		if inOrder {
			sum.InOrder++
		}
		if o.Progress != nil {
			o.Progress(sum.Kept)
		}
	}
	sum.States = space.Count(o.Lose)
	sum.LeftOut = new(big.Int).Sub(sum.States, big.NewInt(int64(sum.Kept+sum.Duplicates)))
	return nil
}

// check counts how the user's check, if there is one, goes for the next state.
func (sum *Summary) check(ctx context.Context, o Options, dir string) (string, error) {
	if o.Check == "" {
		return "", nil
	}
	how, err := o.check(ctx, dir)
	sum.Checked++
	switch {
	case err != nil || how == passed:
	case sum.Kept == 0:
		err = errCheckFailsAnyway(dir, how)
	default:
		sum.Failed = append(sum.Failed, dir)
	}
	return how, err
}

func countEntries(entries []statex.Entry) Summary {
	var sum Summary
	for _, e := range entries {
		switch e.Kind {
		case statex.Write:
			sum.Writes++
		case statex.Discard:
			sum.Discards++
		case statex.Flush:
			sum.Flushes++
		case statex.Mark:
			sum.Marks++
		}
	}
	return sum
}

func errTaken(dir, name string) error {
	return usage.Errorf("%s already holds %s, from another run: empty it or choose another folder", dir, name)
}
