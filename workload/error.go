package workload

import (
	"errors"
	"fmt"
)

// ErrUnsupported marks an operation that another known file system has and this one lacks.
var ErrUnsupported = errors.New("not supported by this file system")

// Error is a fault in an input file.
type Error struct {
	File  string
	Line  int // from 1; 0 if the file as a whole is at fault
	Cause error
}

// Error gives "file:line: cause", or "file: cause" without a line.
func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Cause)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }
