package speccheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/workload"
)

// trials has a line for each operation: those that it needs, and then itself. % is a name of its own.
func trials() []string {
	const data = "write % 0 16k;"
	all := []string{
		"creat %", "mkdir %", "mkdir %;rmdir %", "creat %;unlink %", "mkfifo %", "creat %;link % %x", "symlink target %",
		"creat %;rename % %x", "creat %;creat %x;exchange % %x",
		"write % 0 8k", data + "dwrite % 0 4k", "swrite % 0 4k", data + "dswrite % 0 4k", data + "mwrite % 0 4k", "append % 4k",
		data + "truncate % 4k", data + "clone % 0 %x 0 4k", data + "copy % 0 %x 0 4k", data + "read % 0 4k",
		"creat %;chmod % 750", "creat %;chown % 1000 1000", "creat %;utimes % 1000000000",
		"creat %;setxattr % user.a b", "creat %;setxattr % user.a b;removexattr % user.a",
		data + "fsync %", data + "fdatasync %", data + "msync % 0 4k", data + "syncrange % 0 4k", "sync", "freeze", "thaw",
		"open @f %", "close @f", "tmpfile @t .", "tmpfile @u .;linkfd @u %", "dropcaches",
	}
	for _, mode := range workload.FallocModes() {
		all = append(all, data+"falloc % "+string(mode)+" 4k 4k")
	}
	return append(all, "close @t;close @u;sync", "remount")
}

// trialWorkload puts all trials into one. tested has the index of each one's last operation.
func trialWorkload() (w *workload.Workload, tested []int, err error) {
	var lines []string
	for i, trial := range trials() {
		lines = append(lines, strings.Split(strings.ReplaceAll(trial, "%", fmt.Sprint("trial", i)), ";")...)
		tested = append(tested, len(lines)-1)
	}
	w, err = workload.Parse("operations.pcw", []byte("? "+strings.Join(lines, "\n? ")), nil)
	return w, tested, err
}

func (c *Check) tryOperations(ctx context.Context, s *engine.Setup) ([]Step, error) {
	w, tested, err := trialWorkload()
	if err != nil {
		return nil, err
	}
	errnos, err := record.Errnos(ctx, s.Pool, s.Target, w)
	if err != nil {
		return nil, err
	}
	return judgeOperations(w.Ops, tested, errnos, c.Spec.Lacking(), c.Spec.Lacks), nil
}

// judgeOperations holds what failed against what the spec says is lacking, which named lists.
func judgeOperations(ops []workload.Op, tested []int, errnos []syscall.Errno, named []string, lacks func(workload.Op) bool) []Step {
	// These are the ways in which drivers say that they have no such thing.
	unsupported := []syscall.Errno{unix.EOPNOTSUPP, unix.ENOSYS, unix.ENOTTY, unix.EPERM, unix.EINVAL, unix.EXDEV, unix.ENODEV}
	var working, lacking, unnamed, why, needless []string
	var steps []Step
	for k, i := range tested {
		op, errno := ops[i], errnos[i]
		name := strings.TrimSpace(string(op.Verb) + " " + string(op.Falloc))
		needs := errnos[:i]
		if k > 0 {
			needs = needs[tested[k-1]+1:]
		}
		switch {
		case op.Verb == workload.Thaw || slices.Contains(working, name):
		case errno == 0 && lacks(op):
			needless = append(needless, name)
		case errno == 0:
			working = append(working, name)
		case lacks(op):
			lacking = append(lacking, name)
		case slices.Contains(unsupported, errno) || slices.ContainsFunc(needs, func(e syscall.Errno) bool { return e != 0 }):
			unnamed, why = append(unnamed, name), append(why, name+" fails with "+unix.ErrnoName(errno))
		default:
			steps = append(steps, Step{Status: Failed, Detail: fmt.Sprintf("%s fails with %s (%v)", name, unix.ErrnoName(errno), errno)})
		}
	}
	if len(unnamed) > 0 {
		steps = append(steps, Step{Status: Failed, Lacks: unnamed,
			Detail: fmt.Sprintf("%s\nthe spec should say: lacks = [\"%s\"]", strings.Join(why, ", "), strings.Join(slices.Concat(named, unnamed), `", "`))})
	}
	if len(steps) == 0 {
		steps = []Step{{Status: OK, Detail: fmt.Sprint(len(working), " work")}}
		if len(lacking) > 0 {
			steps[0].Detail += "; lacking, as the spec says: " + strings.Join(lacking, ", ")
		}
	}
	if len(needless) > 0 {
		steps = append(steps, Step{Status: Note, Detail: "named as lacking, yet no error here: " + strings.Join(needless, ", ")})
	}
	return steps
}
