package verifier

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
)

// Guest is a kernel and one disk. A Fault is the file system's refusal. An error
// is a *Stopped or a failure of the tool, and ends the use of the guest.
type Guest interface {
	// Load makes the disk hold an image, and the next Mount or Run start from cold caches.
	Load(image io.ReaderAt)
	// Reads returns the blocks of that image that were read since the last call.
	Reads() []int64
	// Writes counts the writes since Load, and After returns the disk after the first n.
	Writes() int
	After(n int) statex.Overlay

	Mount(ctx context.Context, options string) (*tree.Fault, error)
	Walk(ctx context.Context) (*tree.Tree, error)
	// Protect remounts read-only, which leaves the disk as a clean unmount does. Where programs mount, it unmounts.
	Protect(ctx context.Context) (*tree.Fault, error)
	// Probe remounts read-write, creates and writes a file, and removes everything.
	Probe(ctx context.Context) (*tree.Fault, error)
	Unmount(ctx context.Context) (*tree.Fault, error)
	Run(ctx context.Context, command specs.Command) (exit int, output string, err error)
	// KernelLog returns what the kernel has logged since the last call.
	KernelLog() []string
}

// Plan says how states are recovered.
type Plan struct {
	Profile *specs.Profile
	// FsckFirst repairs before the first mount, as SnapCC does, or checks if the spec has no repair.
	FsckFirst bool
	// Recrash is the most points at which the power fails once more during each recovery.
	Recrash int
	// Memo, if not nil, spares checking a recovered disk that has been checked before.
	Memo *Memo
	// Inspect, if not nil, is the last of those steps. It gets the file system in a mount of its own, and may change it.
	Inspect func(context.Context, Guest) ([]Finding, error)
}

// Recover takes a state through the spec's steps:
//
//	steps before the mount → mount → walk → remount read-only → write probe → unmount
//	                                              └→ steps after the mount → mount → walk → unmount
//
// The probe thus meets the kernel that did the replay, while the checker and the
// second mount get the disk as the replay left it. An error is a failure of the tool.
func Recover(ctx context.Context, guest Guest, state io.ReaderAt, plan Plan) (*Outcome, error) {
	r := &recovery{session: newSession(guest, plan.Profile, state), plan: plan}
	if err := r.guard(r.run(ctx)); err != nil {
		return nil, err
	}
	outcome := r.outcome()
	for _, again := range r.recrashes {
		if outcome.Tainted {
			outcome.RecrashesLeftOut++
			continue
		}
		second, err := Recover(ctx, guest, again, Plan{Profile: plan.Profile, FsckFirst: plan.FsckFirst, Memo: plan.Memo, Inspect: plan.Inspect})
		if err != nil {
			return nil, err
		}
		outcome.addSecond(second, again)
	}
	outcome.RecrashesLeftOut += r.leftOut
	return outcome, nil
}

// A recovery is one call of Recover.
type recovery struct {
	*session
	plan      Plan
	judged    []*tree.Tree
	recrashes []statex.Overlay
	leftOut   int
	recalled  bool
}

func (r *recovery) run(ctx context.Context) error {
	p := r.profile
	steps := p.Steps
	if r.plan.FsckFirst && steps[0] == specs.Mount {
		fsck := specs.Repair
		if len(p.Repair.Args) == 0 {
			fsck = specs.Check
		}
		steps = append([]specs.Step{fsck}, steps...)
	}
	mount := slices.Index(steps, specs.Mount)
	if ok, err := r.runSteps(ctx, steps[:mount]); !ok {
		return err
	}
	options := p.RecoverOptions
	// A mount that cannot be probed is a visit of its own, which the usual recovery follows.
	if p.SkipsReplay || readOnly(options) {
		first, err := r.visit(ctx, options, AtRecovery)
		if first == nil {
			return err
		}
		if options = p.MountOptions; !p.SkipsReplay {
			r.judged = append(r.judged, first)
			r.findings = append(r.findings, Structure(first)...)
		}
	}
	recovered, settled, err := r.replay(ctx, options)
	if recovered != nil && len(r.judged) == 2 && len(r.findings) == 0 {
		r.findings = Unstable(r.judged[0], recovered)
	}
	if settled == nil || r.tainted {
		return err
	}
	r.noteReads()
	second, recalled, err := r.plan.Memo.check(ctx, r.guest, r.plan, *settled, steps[mount+1:])
	if err == nil {
		r.recalled = recalled
		r.addCheck(second, *settled, recovered)
	}
	return err
}

func readOnly(options string) bool {
	ro := false
	for option := range strings.SplitSeq(options, ",") {
		ro = option == "ro" || ro && option != "rw"
	}
	return ro
}

// replay mounts, walks and probes. It returns the tree, and the disk from before the probe if all went well up to there.
func (r *recovery) replay(ctx context.Context, options string) (*tree.Tree, *statex.Overlay, error) {
	if ok, err := r.mount(ctx, options, AtRecovery); !ok {
		return nil, nil, err
	}
	r.planRecrashes()
	recovered, err := r.walk(ctx)
	if err != nil {
		return nil, nil, err
	}
	r.judged = append(r.judged, recovered)
	r.findings = append(r.findings, Structure(recovered)...)
	var settled *statex.Overlay
	fault, err := r.guest.Protect(ctx)
	if err == nil && fault == nil {
		disk := r.guest.After(r.guest.Writes())
		settled = &disk
		fault, err = r.guest.Probe(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	// Where a name cannot even be read, it is no news that it cannot be removed.
	if fault != nil && len(recovered.Faults) == 0 {
		r.refused(WriteFails, AfterRecovery, fault)
	}
	if err := r.unmount(ctx); err != nil {
		return nil, nil, err
	}
	return recovered, settled, nil
}

// planRecrashes picks, evenly, among the disks after each write that recovery has made so far.
func (r *recovery) planRecrashes() {
	if r.plan.Recrash == 0 {
		return
	}
	writes := r.guest.Writes()
	picked := min(r.plan.Recrash, writes)
	for n := 1; n <= picked; n++ {
		r.recrashes = append(r.recrashes, r.guest.After(n*writes/picked))
	}
	r.leftOut = writes - picked
}

// addCheck takes in what the later steps found on a disk that lies over the state.
func (r *recovery) addCheck(c *check, settled statex.Overlay, recovered *tree.Tree) {
	r.tainted, r.hung = c.tainted, c.hung
	for _, f := range c.findings {
		r.findings = append(r.findings, f.locate(recovered, r.profile))
	}
	r.used = append(r.used, below(settled, c.used)...)
	for _, w := range c.walks {
		w.reads = below(settled, w.reads)
		r.walks = append(r.walks, w)
		if len(recovered.Faults) == 0 {
			r.findings = append(r.findings, Unstable(recovered, w.tree)...)
		}
	}
}

// below keeps the blocks that an overlay takes from the image under it.
func below(overlay statex.Overlay, blocks []int64) []int64 {
	return slices.DeleteFunc(slices.Clone(blocks), func(number int64) bool { return overlay.Blocks[number] != nil })
}

// guard makes a finding of a guest that stopped, and closes the account of reads and log lines.
func (s *session) guard(err error) error {
	s.noteReads()
	var stopped *Stopped
	if errors.As(err, &stopped) {
		s.findings = append(s.findings, stopped.Findings(s.guest.KernelLog(), s.profile)...)
		s.tainted, s.hung = true, stopped.Hung
		return nil
	}
	return err
}
