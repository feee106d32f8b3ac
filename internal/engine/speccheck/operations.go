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

// trials returns the lines that try each operation: those that it needs, and then itself.
// A verb that a short name of the spec shadows has none.
func trials(ioctls workload.Ioctls) (all [][]string) {
	for i, verb := range workload.Verbs() {
		if lines := verb.Example(fmt.Sprint("trial", i)); lines != nil && !verb.ShadowedBy(ioctls) {
			all = append(all, lines)
		}
	}
	for _, mode := range workload.FallocModes() {
		all = append(all, []string{fmt.Sprintf("write %s 0 16k", mode), fmt.Sprintf("falloc %s %[1]s 4k 4k", mode)})
	}
	// These depend on the trials before them.
	return append(all, [][]string{
		{"freeze"}, {"thaw"}, {"open @f opened"}, {"close @f"}, {"tmpfile @t ."}, {"tmpfile @u .", "linkfd @u linked"},
		{"close @t", "close @u", "sync"}, {"remount"},
	}...)
}

// trialWorkload puts all trials into one. tested has the index of each one's last operation.
func trialWorkload(ioctls workload.Ioctls) (w *workload.Workload, tested []int, err error) {
	var lines []string
	for _, trial := range trials(ioctls) {
		lines = append(lines, trial...)
		tested = append(tested, len(lines)-1)
	}
	w, err = workload.Parse("operations.pcw", []byte("? "+strings.Join(lines, "\n? ")), nil)
	return w, tested, err
}

func (c *Check) tryOperations(ctx context.Context, s *engine.Setup) ([]Step, error) {
	w, tested, err := trialWorkload(c.Spec.Ioctls())
	if err != nil {
		return nil, err
	}
	errnos, err := record.Errnos(ctx, s.Pool, s.Target, w)
	if err != nil {
		return nil, err
	}
	return judgeOperations(w.Ops, tested, errnos, c.Spec.Lacking(), c.Spec.Lacks), nil
}

// judgeOperations compares the trials that failed with what the spec says is lacking. named is its list "lacks".
func judgeOperations(ops []workload.Op, tested []int, errnos []syscall.Errno, named []string,
	lacks func(workload.Op) bool,
) []Step {
	// These are the ways in which drivers say that they have no such thing.
	unsupported := []syscall.Errno{
		unix.EOPNOTSUPP, unix.ENOSYS, unix.ENOTTY, unix.EPERM, unix.EINVAL, unix.EXDEV, unix.ENODEV,
	}
	failed := func(errno syscall.Errno) bool { return errno != 0 }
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
		case slices.Contains(unsupported, errno), slices.ContainsFunc(needs, failed):
			unnamed, why = append(unnamed, name), append(why, name+" fails with "+unix.ErrnoName(errno))
		default:
			detail := fmt.Sprintf("%s fails with %s (%v)", name, unix.ErrnoName(errno), errno)
			steps = append(steps, Step{Status: Failed, Detail: detail})
		}
	}
	if len(unnamed) > 0 {
		list := strings.Join(slices.Concat(named, unnamed), `", "`)
		steps = append(steps, Step{Status: Failed, Lacks: unnamed,
			Detail: fmt.Sprintf("%s\nthe spec should say: lacks = [\"%s\"]", strings.Join(why, ", "), list)})
	}
	if len(steps) == 0 {
		steps = []Step{{Status: OK, Detail: fmt.Sprint(len(working), " work")}}
		if len(lacking) > 0 {
			steps[0].Detail += "; lacking, as the spec says: " + strings.Join(lacking, ", ")
		}
	}
	if len(needless) > 0 {
		detail := "named as lacking, yet no error here: " + strings.Join(needless, ", ")
		steps = append(steps, Step{Status: Note, Detail: detail})
	}
	return steps
}
