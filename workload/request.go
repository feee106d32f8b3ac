package workload

import (
	"errors"
	"math"
)

// RequestKind is a kind of request to the disk, as a line that picks one spells it.
type RequestKind string

// The kinds.
const (
	WriteRequest RequestKind = "write"
	FlushRequest RequestKind = "flush"
)

// Nth says which of the coming requests of its kind the operation picks, counted from 1.
func (o Op) Nth() int { return max(int(o.Count), 1) }

// requestArgs pick a coming request to the disk.
var requestArgs = args(
	choiceArg("KIND", []RequestKind{WriteRequest, FlushRequest}, func(o *Op) *RequestKind { return &o.Request }),
	countArg(),
)

func countArg() argument {
	a := numberArg("N", math.MaxInt32, func(o *Op) *uint32 { return &o.Count })
	read := a.read
	a.read = func(o *Op, w Word) error {
		if err := read(o, w); err != nil || o.Count > 0 {
			return err
		}
		return errors.New("requests are counted from 1")
	}
	return a.onlyIf(func(o *Op) bool { return o.Count > 0 })
}
