package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxCrashes bounds the crash lines of a workload. Each at least doubles the runs of what follows it.
const MaxCrashes = 3

// maxOptions leaves room for the spec's and the user's options in the page that mount(2) takes.
const maxOptions = 1024

// StartsAnew reports whether the lines after the operation run on a recovered disk, or under other mount options.
func (o Op) StartsAnew() bool { return o.Verb == Crash || o.Options != "" }

// StartsAnew reports whether one of the workload's operations does.
func (w *Workload) StartsAnew() bool { return slices.ContainsFunc(w.Ops, Op.StartsAnew) }

// CheckOptions says why a text cannot be the OPTIONS of a remount or a reconfigure.
func CheckOptions(options string) error {
	items := strings.Split(options, ",")
	unprintable := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }
	switch {
	case len(options) > maxOptions:
		return fmt.Errorf("they are %d bytes long; the limit is %d", len(options), maxOptions)
	case slices.Contains(items, "") || strings.ContainsFunc(options, unprintable):
		return fmt.Errorf("%s is not a list of mount options such as sync,commit=5", Word(options).brief())
	case slices.Contains(items, "ro"):
		return errors.New("ro would hold for the recovery too, which has to write; use --recover-opts ro")
	case slices.Contains(items, "remount"):
		return errors.New(`to change options in place, write "reconfigure OPTIONS"`)
	}
	return nil
}

var optionsArg = argument{
	name: "OPTIONS",
	read: func(o *Op, w Word) error {
		o.Options = string(w)
		return CheckOptions(o.Options)
	},
	spell: func(o *Op) Word { return Word(o.Options) },
}

func hasOptions(o *Op) bool { return o.Options != "" }

// checkCrash forgets at a crash line what does not outlast a power failure: the handles, and a freeze.
func (s *sequence) checkCrash(op Op) error {
	if op.Verb != Crash {
		s.begun = true
		return nil
	}
	if s.crashes++; s.crashes > MaxCrashes {
		return fmt.Errorf("the workload has more than the limit of %d crash lines", MaxCrashes)
	}
	if !s.begun {
		return errors.New("crash needs an operation before it")
	}
	s.opened, s.frozenAt = nil, 0
	return nil
}
