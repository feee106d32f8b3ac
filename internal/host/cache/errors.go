package cache

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// failure names the cache folder and the remedy in err. It returns nil for nil.
func (c *Cache) failure(err error) error {
	switch {
	case err == nil:
		return nil
	case isFull(err):
		return fmt.Errorf("the disk of the cache folder %s is full; "+
			"free some space or set POWERCUT_CACHE to another folder: %w", c.Dir(), err)
	default:
		return fmt.Errorf("cannot use the cache folder %s; POWERCUT_CACHE selects another: %w", c.Dir(), err)
	}
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.As(err, new(fullError))
}

// A fullError is the failure of a program on the host that ran out of space.
type fullError struct{ error }

func (e fullError) Unwrap() error { return e.error }

// ProgramError takes the failure of a program that writes to the cache, with what it printed in English.
// Entry recognises a full disk in the result. A program passes on no errno, so this has to read its message.
func ProgramError(err error) error {
	text := strings.ToLower(err.Error())
	if strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error()) {
		return fullError{err}
	}
	return err
}
