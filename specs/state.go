package specs

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/powercut/powercut/specs/syzlang"
)

// maxAnswer is the largest size that an ioctl's request number can state.
const maxAnswer = 1<<14 - 1

// State is a property of a file or directory that only an ioctl shows, and that counts as part of the tree.
// It is the bits Mask of the little-endian number at Offset in the Size bytes that Request fills.
type State struct {
	Name         string
	Request      uint32
	Size, Offset int
	Mask         uint64
	// Opaque are the bits of that number with which the driver interprets a file's data, whatever PlainData says.
	Opaque uint64
}

// field returns the number that the state is read from, if the call has it.
func (t stateTable) field(call *syzlang.Call) (syzlang.Field, bool) {
	f, ok := fieldAt(call.Fields(), t.Field)
	return f, ok && isNumber(f.Type)
}

// answerSize is 0 unless the call's argument is memory that the kernel only writes.
func answerSize(call *syzlang.Call) int {
	if call.Arg != nil {
		if pointer, ok := call.Arg.Type.(*syzlang.Pointer); ok && pointer.Output {
			return max(pointer.Elem.Size(), call.MinSize())
		}
	}
	return 0
}

func (t stateTable) validate(earlier []stateTable, ioctls *syzlang.Description) error {
	call := ioctls.Call(t.Ioctl)
	switch {
	case blank(t.Name) || slices.ContainsFunc(earlier, func(e stateTable) bool { return e.Name == t.Name }):
		return fmt.Errorf("the state needs a name of its own, not %q", t.Name)
	case t.FileSystem:
		_, err := t.resolveGlobal(ioctls)
		return err
	case t.With != nil || t.If != nil || t.Run != nil || t.Lines != "":
		return fmt.Errorf("the state %q: with, if, run and lines go with file_system = true", t.Name)
	case call == nil:
		return undescribed(ioctls, t.Ioctl)
	case answerSize(call) == 0 || answerSize(call) > maxAnswer:
		return fmt.Errorf("%s cannot read a state: its argument must be a ptr[out] to less than 16 KiB", t.Ioctl)
	}
	if _, ok := t.field(call); !ok {
		return fmt.Errorf("the field %q is not a number in the answer of %s", t.Field, t.Ioctl)
	}
	return nil
}

// resolve is for a table that is valid.
func (t stateTable) resolve(ioctls *syzlang.Description) State {
	call := ioctls.Call(t.Ioctl)
	f, _ := t.field(call)
	all := uint64(math.MaxUint64) >> (64 - 8*f.Type.Size())
	return State{t.Name, call.Request, answerSize(call), f.Offset, cmp.Or(t.Mask, all) & all, t.Opaque & all}
}
