// Package usage has the one error type for bad input, which ends a command with exit code 2.
package usage

import (
	"errors"
	"fmt"
)

// Error is an error that lies with what the user gave, as opposed to a failure of the tool or its environment.
type Error struct{ Err error }

func (e Error) Error() string { return e.Err.Error() }

func (e Error) Unwrap() error { return e.Err }

// Errorf is fmt.Errorf for an Error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

// Wrap makes an Error of err, unless that is nil.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return Error{err}
}

// Is says whether err is, or wraps, an Error.
func Is(err error) bool { return errors.As(err, new(Error)) }
