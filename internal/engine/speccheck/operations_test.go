package speccheck

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestOperationsAreHeldAgainstTheSpec(t *testing.T) {
	w, tested, err := trialWorkload(nil)
	if err != nil {
		t.Fatal(err)
	}
	var errnos []syscall.Errno
	for _, op := range w.Ops {
		errnos = append(errnos, map[workload.Verb]syscall.Errno{
			workload.Tmpfile: syscall.EOPNOTSUPP, workload.Linkfd: syscall.EBADF, workload.Link: syscall.EPERM, workload.Rename: syscall.EIO,
		}[op.Verb])
	}
	steps := judgeOperations(w.Ops, tested, errnos, []string{"link", "chmod"}, func(op workload.Op) bool { return op.Verb == workload.Link || op.Verb == workload.Chmod })
	if len(steps) != 3 || steps[0].Status != Failed || !strings.HasPrefix(steps[0].Detail, "rename fails with EIO") ||
		!strings.HasSuffix(steps[1].Detail, `lacks = ["link", "chmod", "tmpfile", "linkfd"]`) ||
		!slices.Equal(steps[1].Lacks, []string{"tmpfile", "linkfd"}) || steps[2].Status != Note || !strings.HasSuffix(steps[2].Detail, ": chmod") {
		t.Errorf("got %+v", steps)
	}
}
