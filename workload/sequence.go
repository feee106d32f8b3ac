package workload

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"syscall"
)

// The text with its repeats written out has the same limit as a file, so that Parse accepts whatever String returns.
var errWrittenOut = errors.New("with every repeat written out, the workload is larger than the limit of 1 MiB")

// sequence checks what a line cannot show alone: handles, freezing, threads and totals.
type sequence struct {
	opened   map[Handle]opening
	removals int // operations so far that can take away a file's last name
	frozenAt int // the line of the freeze in force, or 0
	text     int
	data     int64
	crashes  int
	begun    bool // an operation other than a crash has been admitted
	window   windowState
	// threaded is the first operation with "&" or a hold, and unthreaded the first that rules those out.
	threaded, unthreaded *Op
	// exclusive has the first fault, and the first line that starts anew.
	exclusive []Op
}

type opening struct {
	line     int
	unnamed  bool
	removals int // sequence.removals when the file was opened
}

func (s *sequence) admit(op Op) error {
	for _, check := range []func(Op) error{
		s.checkSizes, s.checkFaults, s.checkCrash, s.checkThreads, s.checkFreeze, s.checkHandles,
	} {
		if err := check(op); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequence) checkSizes(op Op) error {
	if s.text += len(op.String()) + 1; s.text > maxText {
		return errWrittenOut
	}
	if op.Length > math.MaxInt64-max(op.Offset, op.DestOffset) {
		return errors.New("the range ends past the largest file offset, 2^63-1")
	}
	switch {
	case op.Effect().WritesPattern() || op.Verb == Copy: // a clone shares blocks, and writes none
		if op.Length > maxData {
			return fmt.Errorf("%s LEN: %d is more than the limit of 256 MiB", op.Verb, op.Length)
		}
		s.data += op.Length
	case op.Call != nil:
		for _, buffer := range op.Call.Buffers {
			s.data += int64(len(buffer))
		}
	}
	if s.data > maxData {
		return errors.New("the workload writes more than the limit of 256 MiB in total")
	}
	return nil
}

func (s *sequence) checkFreeze(op Op) error {
	frozen, change := s.frozenAt != 0, op.Effect().Mount
	switch {
	case change == Thaws && !frozen:
		return errors.New("thaw without a freeze before it")
	case change == Thaws:
		s.frozenAt = 0
	case change == Freezes && frozen:
		return fmt.Errorf("the file system is already frozen, since line %d", s.frozenAt)
	case change == Freezes:
		s.frozenAt = op.Line
	case frozen && s.blocksIfFrozen(op):
		return fmt.Errorf("%s would block for ever: the file system is frozen since line %d; thaw it first",
			op.Verb, s.frozenAt)
	}
	return nil
}

func (s *sequence) blocksIfFrozen(op Op) bool {
	e := op.Effect()
	opensForWriting := op.Path != "" && e.Flags&syscall.O_RDWR != 0
	mayFreeInode := e.Handle == ClosesHandle && s.mayBeUnnamed(op.Handle)
	return op.Modifies() || e.NeedsClosedHandles() || e.Mount == Reconfigures || opensForWriting || mayFreeInode
}

// mayBeUnnamed reports whether closing the handle could free its inode, which writes.
func (s *sequence) mayBeUnnamed(h Handle) bool {
	o, open := s.opened[h]
	return open && (o.unnamed || o.removals != s.removals)
}

func (s *sequence) checkHandles(op Op) error {
	e := op.Effect()
	switch {
	case e.Handle == OpensHandle:
		if s.opened == nil {
			s.opened = map[Handle]opening{}
		}
		s.opened[op.Handle] = opening{line: op.Line, unnamed: e.MakesUnnamed(), removals: s.removals}
	case e.Unlinks() || e.FromSpec:
		s.removals++
	case e.NeedsClosedHandles() && len(s.opened) > 0:
		h := slices.Min(slices.Collect(maps.Keys(s.opened)))
		return fmt.Errorf("%s while %s is open, since line %d; close it first",
			op.Verb, h.word().brief(), s.opened[h].line)
	}
	used := []Handle{op.Handle}
	if op.Call != nil {
		for _, file := range op.Call.Files {
			used = append(used, file.Handle)
		}
	}
	for _, h := range used {
		if _, open := s.opened[h]; h != "" && !open {
			return fmt.Errorf("the handle %s is not open; open or tmpfile must come first", h.word().brief())
		}
	}
	if e.Handle == ClosesHandle {
		delete(s.opened, op.Handle)
	}
	return nil
}
