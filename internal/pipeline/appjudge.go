package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// An inspection judges a program's files in the guest that has recovered them. printed is its output before the cut.
type inspection func(ctx context.Context, g *guest, printed []byte) ([]verifier.Finding, error)

// within adds the inspection, if there is one, to a plan. The plan's memo knows nothing of it, so memo takes its place.
func (i inspection) within(plan verifier.Plan, printed []byte, memo *verifier.Memo) verifier.Plan {
	if i != nil {
		plan.Memo = memo
		plan.Inspect = func(ctx context.Context, g verifier.Guest) ([]verifier.Finding, error) {
			findings, err := i(ctx, g.(*guest), printed) // it is the one that Recover was given
			if refused, ok := errors.AsType[*refusal](err); ok {
				return []verifier.Finding{{Level: specs.Bug, Kind: verifier.Unwritable, Title: "after recovery, " + refused.Error(), Path: refused.Path}}, nil
			}
			return findings, err
		}
	}
	return plan
}

// judgeFiles is the inspection by the history of the files.
func (t *tracing) judgeFiles(ctx context.Context, g *guest, _ []byte) ([]verifier.Finding, error) {
	disk, err := g.readDisk(ctx, t.history)
	if err != nil {
		return nil, err
	}
	return t.history.Judge(disk), nil
}

func (g *guest) readDisk(ctx context.Context, history *app.History) (app.Disk, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.ReadDisk, Lengths: history.Lengths()})
	return reply.Disk, must(reply.Fault, err)
}

func (t *programTest) runCheck(ctx context.Context, g *guest, printed []byte) (ending, error) {
	command := t.shellCommand(t.program, t.program.Check)
	command.Env, command.Input = append(command.Env, "POWERCUT_PRINTED="+agent.PrintedFile), printed
	return g.complete(ctx, command)
}

// check is the inspection by the user's command.
func (t *programTest) check(ctx context.Context, g *guest, printed []byte) ([]verifier.Finding, error) {
	end, err := t.runCheck(ctx, g, printed)
	if err != nil || !end.failed() {
		return nil, err
	}
	title := "the check fails after a power failure"
	if end.Stage == agent.TimedOut {
		title = slowCheck
	}
	return []verifier.Finding{{Level: specs.Bug, Kind: verifier.CheckFailed, Title: title,
		Expected: "a check that exits with 0", Found: "one that " + end.how(), Words: end.words()}}, nil
}

// varying matches what differs between two failures of one cause: numbers, hashes, and paths that hold one.
var varying = regexp.MustCompile(`\S*\d\S*`)

// complaint tells apart the failures of a check, by how it ends and by the first line that it prints.
func complaint(f verifier.Finding) string {
	if f.Kind != verifier.CheckFailed {
		return ""
	}
	if len(f.Words) == 0 {
		return f.Found
	}
	return f.Found + ": " + varying.ReplaceAllString(f.Words[0], "N")
}

const slowCheck = "the check does not end after a power failure"

var errSlowCheck = errors.New(slowCheck)

// doubting makes errSlowCheck of a check that times out, as a stall of the host looks the same. No memo keeps an error.
func doubting(plan verifier.Plan) verifier.Plan {
	if inspect := plan.Inspect; inspect != nil {
		plan.Inspect = func(ctx context.Context, g verifier.Guest) ([]verifier.Finding, error) {
			findings, err := inspect(ctx, g)
			if slices.ContainsFunc(findings, func(f verifier.Finding) bool { return f.Title == slowCheck }) {
				return nil, errSlowCheck
			}
			return findings, err
		}
	}
	return plan
}

// checkAfter refuses a check that rejects what the program has left in a running file system.
func (t *programTest) checkAfter(ctx context.Context, g *guest, printed []byte) error {
	end, err := t.runCheck(ctx, g, printed)
	if err == nil && end.failed() {
		return InputError{end.explain("--check", " with no crash at all, after the program has ended", t.program, t.program.Check)}
	}
	return err
}

// checkBefore refuses a check that rejects the base image, since that is the first crash state of any program.
func (t *programTest) checkBefore(ctx context.Context) error {
	if t.program.Check == "" {
		return nil
	}
	var refusal error
	_, _, err := t.recover(ctx, t.base, inspection(func(ctx context.Context, g *guest, _ []byte) ([]verifier.Finding, error) {
		end, err := t.runCheck(ctx, g, nil)
		if err == nil && end.failed() {
			refusal = InputError{fmt.Errorf("%w\nThe power can fail that early, so the check has to accept those files while nothing is printed",
				end.explain("--check", " with no crash at all, before the program has started", t.program, t.program.Check))}
		}
		return nil, err
	}).within(t.plan, nil, nil))
	return errors.Join(err, refusal)
}

// nextFlush returns the last position at which the disk can still be as it is at pos.
func (r *Recording) nextFlush(pos int) int {
	for pos < len(r.Log) && r.Log[pos].Kind != statex.Flush && !r.Log[pos].FUA {
		pos++
	}
	return pos
}

// visitProgram judges a class with all that the program can have printed while one of its states was on the disk.
// decided counts the states so far, with those of the class.
func (x *exploration) visitProgram(class *statex.Class, r *recovered, decided *big.Int) {
	size := new(big.Int).Sub(decided, &x.visited)
	x.visited.Set(decided)
	state, recording := class.First(), x.result.Recording
	printed := recording.PrintedAt(class.Until())
	// The earliest moment with that output.
	for t := recording.MomentAt(state.Position()).Done + 1; len(recording.PrintedAt(state.Position())) < len(printed); t++ {
		state = class.At(recording.returned(t))
	}
	if len(printed) != len(r.printed) {
		if r, x.err = x.recheck(r, state, printed); x.err != nil {
			return
		}
	}
	if r.strayed {
		x.result.Program.doubt(size)
	}
	x.note(r, state)
	from, until := recording.MomentAt(state.Position()).Done, recording.MomentAt(class.Until()).Done
	for _, f := range r.Findings {
		if from < f.PromisedAt && f.PromisedAt <= until {
			x.note(r, class.At(recording.returned(f.PromisedAt)))
		}
	}
	x.result.StoppedByCheck = slices.ContainsFunc(r.Findings, func(f verifier.Finding) bool { return f.Title == slowCheck })
	x.result.StoppedByHang = r.Hung
}

// judgeProgram returns those findings of an inspection that hold in a state, which depends on the calls that have returned.
func (x *exploration) judgeProgram(r *recovered, state statex.State) []verifier.Finding {
	done := x.result.Recording.MomentAt(state.Position()).Done
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f verifier.Finding) bool { return f.PromisedAt > done })
	slices.SortStableFunc(findings, func(a, b verifier.Finding) int { return cmp.Compare(b.Missing, a.Missing) })
	return findings
}

// A rechecked is a recovery that was repeated, for a check with that many bytes of output.
type rechecked struct {
	first   *recovered
	printed int
}

// recheck recovers a state that r stands for but for the program's output.
func (x *exploration) recheck(r *recovered, state statex.State, printed []byte) (*recovered, error) {
	key := rechecked{r, len(printed)}
	if x.rechecks[key] != nil {
		return x.rechecks[key], nil
	}
	again, reads, err := x.recoverWith(state, printed)
	if err != nil {
		return nil, err
	}
	// The class was drawn by what the first recovery read. The walk and the file system's checker leave little else.
	for _, number := range reads.Used {
		if _, known := slices.BinarySearch(r.read, number); !known && !x.config.NoPrune && x.result.Recording.writesTo(number) {
			again.strayed = true
		}
	}
	x.rechecks[key] = again
	return again, nil
}

func (r *Recording) writesTo(block int64) bool {
	return slices.ContainsFunc(r.Log, func(e statex.Entry) bool {
		return e.Offset < (block+1)*statex.BlockSize && block*statex.BlockSize < e.Offset+e.Length
	})
}
