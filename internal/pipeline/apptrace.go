package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/qemuhook"
)

// The most that one run of a program may do.
const (
	maxCalls   = 10_000
	maxPrinted = 1 << 20 // for a check
)

// A mode says how a run of a program is disturbed.
type mode struct {
	amplify bool // put each half-done change on the disk
	count   bool // take the trees that C3 expects
}

// A tracing is one recorded run of a program.
type tracing struct {
	mode
	fixes []app.Fix // to inject

	recording *Recording
	own       []string // the calls that are not injected
	exposures int      // the calls after which an amplified run syncs
	changed   bool     // some call can have changed the disk

	history *app.History // nil with C3's oracle
	c3      app.C3
	last    app.Counts // of the tree at the end, for C3 with no check
}

// A tracer is a tracing under way.
type tracer struct {
	*tracing
	test   *programTest
	g      *guest
	hook   *qemuhook.Recorder
	open   bool // the log's last mark is a start
	ending ending
}

func (t *programTest) script(run *tracing) script {
	return func(ctx context.Context, g *guest, hook *qemuhook.Recorder, r *Recording) error {
		*run = tracing{mode: run.mode, fixes: run.fixes, recording: r} // an earlier try may have lost its guest
		return (&tracer{tracing: run, test: t, g: g, hook: hook}).run(ctx)
	}
}

func (t *tracer) run(ctx context.Context) error {
	p := t.test.program
	if t.count {
		first, err := t.g.tally(ctx)
		if err != nil {
			return err
		}
		t.c3.Expect(first, "before the program")
	}
	if err := t.follow(ctx); err != nil {
		return err
	}
	if t.ending.failed() {
		return InputError{t.ending.explain(p.Name(), "", p, p.Args...)}
	}
	// Left alone, a kernel commits names within seconds, and writes data back later.
	if err := t.inject(ctx, "[fsync of each folder]", agent.Request{Action: agent.SyncFolders}); err != nil {
		return err
	}
	if err := t.inject(ctx, "[sync]", agent.Request{Action: agent.Settle}); err != nil {
		return err
	}
	if p.Check != "" {
		return t.test.checkAfter(ctx, t.g, t.recording.printed)
	}
	if t.history != nil {
		return nil
	}
	last, err := t.g.tally(ctx)
	t.c3.Expect(last, "when the program has ended")
	t.last = last.Counts()
	return err
}

// follow runs the program from event to event. It waits meanwhile, so the marks are exact.
func (t *tracer) follow(ctx context.Context) error {
	p := t.test.program
	path, err := p.Executable()
	if err != nil {
		return InputError{err}
	}
	command := t.test.command(path, slices.Clone(p.Args)...)
	if strings.Contains(p.Args[0], "/") { // a program may look for its own files from there
		command.Args[0] = path
	}
	command.Traced, command.Survey = true, p.Oracle != app.ByC3
	t.ending.limit = command.Limit
	for request := (agent.Request{Action: agent.Launch, Command: command}); ; {
		reply, err := t.g.call(ctx, request)
		if err := must(reply.Fault, err); err != nil {
			return err
		}
		event := reply.Event
		if command.Survey && t.history == nil {
			t.history = app.NewHistory(reply.Initial)
		}
		if t.history != nil {
			t.history.See(event.Step, event.Stage == agent.Returned && event.Effect == app.Truncates, event.Seen)
		}
		if t.ending.note(event); p.Check != "" {
			t.recording.printed = append(t.recording.printed, event.Stdout...)
		}
		request = agent.Request{Action: agent.Resume, Command: agent.Command{Limit: command.Limit}}
		if excess := t.excess(); excess != nil {
			if request.Command.Kill = true; event.Stage < agent.Ended {
				_, err = t.g.call(ctx, request)
			}
			return errors.Join(err, InputError{excess})
		}
		switch event.Stage {
		case agent.Entered:
			err = t.start()
		case agent.Returned:
			err = t.returned(ctx, event)
		default:
			return t.ended(ctx, event)
		}
		if err != nil {
			return err
		}
	}
}

func (t *tracer) excess() error {
	name := t.test.program.Name()
	if len(t.own) > maxCalls {
		return fmt.Errorf("%s writes or prints in more than %d system calls, which is the limit; give it less to do", name, maxCalls)
	}
	if len(t.recording.printed) > maxPrinted {
		return fmt.Errorf("%s prints more than %d MiB, which is the limit with --check", name, maxPrinted>>20)
	}
	return nil
}

func (t *tracer) returned(ctx context.Context, event agent.Event) error {
	call := event.Call
	if len(event.Stdout) > 0 {
		call.Text += fmt.Sprintf(" prints %.60q", event.Stdout)
	}
	if call.Effect == app.Prints && !slices.Contains(event.Stdout, '\n') {
		call.Effect = app.NoEffect // half a line announces nothing
	}
	if err := t.finish(event.Step, call); err != nil {
		return err
	}
	t.changed = t.changed || event.Creates || call.Effect.Changes()
	if t.history == nil {
		return t.afterCallC3(ctx, event)
	}
	exposed := t.history.Exposed(t.test.program.Check != "")
	if err := t.injectFixes(ctx); err != nil {
		return err
	}
	if t.exposures += len(exposed); !t.amplify {
		return nil
	}
	for _, id := range exposed {
		if err := t.injectFsync(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) ended(ctx context.Context, event agent.Event) error {
	err := t.finish(event.Step, app.Call{Text: "[the program has ended]", Effect: app.Exits})
	if err != nil || t.history == nil || t.ending.failed() {
		return err
	}
	t.history.End()
	return t.injectFixes(ctx)
}

// injectFixes makes the fsyncs that are to follow the program's last call so far.
func (t *tracer) injectFixes(ctx context.Context) error {
	for _, fix := range t.fixes {
		if fix.After != len(t.own) {
			continue
		}
		if err := t.injectFsync(ctx, fix.File); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracer) injectFsync(ctx context.Context, id app.FileID) error {
	return t.inject(ctx, fmt.Sprintf("[injected fsync of %q]", t.history.PathOf(id)), agent.Request{Action: agent.Fsync, File: id})
}

// inject has the agent do something of its own, as one more call.
func (t *tracer) inject(ctx context.Context, text string, request agent.Request) error {
	if err := t.start(); err != nil {
		return err
	}
	reply, err := t.g.call(ctx, request)
	if err := must(reply.Fault, err); err != nil {
		return err
	}
	return t.finish(0, app.Call{Text: text, Injected: true})
}

// start and finish keep the log's marks in pairs. So calls that overlap, in threads or children, are listed in the order of their returns.
func (t *tracer) start() error {
	if t.open {
		return nil
	}
	t.open = true
	return t.hook.Mark(fmt.Sprint("start-", len(t.recording.calls)+1))
}

func (t *tracer) finish(step app.Step, call app.Call) error {
	err := t.start()
	if !call.Injected {
		t.own = append(t.own, call.Text)
	}
	if t.history != nil {
		t.history.Return(step, call)
	}
	r := t.recording
	r.calls, r.printedBy, t.open = append(r.calls, call.Text), append(r.printedBy, len(r.printed)), false
	return errors.Join(err, t.hook.Mark(fmt.Sprint("return-", len(r.calls))))
}

// PrintedAt returns what a program that has a check had printed by a position in the log.
func (r *Recording) PrintedAt(pos int) []byte {
	done := r.MomentAt(pos).Done
	if done == 0 || r.printedBy == nil {
		return nil
	}
	return r.printed[:r.printedBy[done-1]]
}
