package history

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/target"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/workload"
)

// Cached is the Source that keeps each history on disk, for a workload that comes again whole.
type Cached struct{ Cache *cache.Cache }

const (
	cacheKind = "history"
	cacheFile = "history.gob" // the key covers the executable, so the encoding needs no version
	kept      = 4000
)

// Trim drops the cached histories that were used longest ago.
func Trim(c *cache.Cache) { c.Trim(cacheKind, kept) }

var errFindings = errors.New("findings are not cached")

// Find implements Source.
func (c Cached) Find(ctx context.Context, guests *driver.Guests, t *target.Target,
	w *workload.Workload) (found Found, err error) {
	if t.Identity == "" {
		return Rerun{}.Find(ctx, guests, t, w)
	}
	dir, err := c.Cache.Entry(ctx, cacheKind, keyOf(t, w), func(dir string) (err error) {
		if found, err = (Rerun{}).Find(ctx, guests, t, w); err != nil {
			return err
		}
		if len(found.Findings) > 0 {
			return errFindings
		}
		f, err := os.Create(filepath.Join(dir, cacheFile))
		if err != nil {
			return err
		}
		return errors.Join(gob.NewEncoder(f).Encode(found.History), f.Close())
	})
	if errors.Is(err, errFindings) {
		return found, nil
	}
	if err != nil {
		return Found{}, err
	}
	defer c.Cache.Release(dir)
	if found.History != nil {
		return found, nil
	}
	f, err := os.Open(filepath.Join(dir, cacheFile))
	if err != nil {
		return Found{}, err
	}
	defer f.Close()
	if err := gob.NewDecoder(f).Decode(&found.History); err != nil {
		return Found{}, fmt.Errorf("reading %s: %w", f.Name(), err)
	}
	return found, nil
}

func keyOf(t *target.Target, w *workload.Workload) cache.Key {
	parts := []string{t.Identity, w.String(), fmt.Sprint(splits(t, w))}
	for i, op := range w.Ops {
		if op.Moved != 0 {
			parts = append(parts, fmt.Sprint(i, op.Moved)) // its data is that of another place
		}
		if op.Call != nil {
			parts = append(parts, fmt.Sprint(*op.Call)) // as the spec lays it out today
		}
	}
	return cache.KeyOf(parts...)
}
