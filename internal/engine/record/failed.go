package record

import (
	"slices"
	"syscall"

	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/workload"
)

// damage has the errors by which a file system says that it is damaged, and not that a name or a size is another.
var damage = []syscall.Errno{syscall.EIO, syscall.EUCLEAN, syscall.EBADMSG}

// failedAfterCrash sorts out an operation that has failed after a crash line, with no "?" to allow for that.
// The crash may have taken away what it needs, so that is no fault of the workload's, unless the file system lacks
// the operation. It is the file system's if the error tells of damage.
func failedAfterCrash(op workload.Op, errno syscall.Errno) (excused bool, refusal error) {
	if slices.Contains(damage, errno) {
		return false, &driver.Refusal{Fault: tree.Fault{Call: string(op.Verb), Path: string(op.Path), Errno: errno}}
	}
	return errno != syscall.EOPNOTSUPP, nil
}
