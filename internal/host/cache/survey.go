package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/internal/base/filelock"
)

// Survey is the state of all entries.
type Survey struct {
	Sound int
	// Unchecked counts the entries that have no checksums.
	Unchecked int
	// Damaged has, for each other entry, an error that names a file.
	Damaged []error
}

// Survey verifies every entry, and changes nothing.
func (c *Cache) Survey(ctx context.Context) (Survey, error) {
	var survey Survey
	kinds, err := os.ReadDir(c.root)
	if err != nil {
		return survey, c.failure(err)
	}
	for _, kind := range kinds {
		if kind.Name() == workFolder || !kind.IsDir() {
			continue
		}
		entries, err := os.ReadDir(filepath.Join(c.root, kind.Name()))
		if err != nil {
			return survey, c.failure(err)
		}
		for _, entry := range entries {
			if ctx.Err() != nil {
				return survey, context.Cause(ctx)
			}
			survey.add(filepath.Join(c.root, kind.Name(), entry.Name()))
		}
	}
	return survey, nil
}

func (s *Survey) add(dir string) {
	held, err := tryLock(dir, filelock.Shared)
	if held != nil {
		defer held.Release()
		err = Verify(dir)
	}
	switch {
	case errors.Is(err, errNoSums):
		s.Unchecked++
	case err != nil:
		s.Damaged = append(s.Damaged, err)
	case held != nil: // otherwise it has just been trimmed
		s.Sound++
	}
}
